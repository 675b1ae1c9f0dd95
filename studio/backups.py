"""A backup is a data folder: an embedded studio's database at one moment, and its keys."""

import os
from contextlib import ExitStack
from pathlib import Path

from django.conf import settings
from django.core.management import CommandError
from django.db import connection

from studio.home import DATABASE, SECRET_KEY, SIGNING_KEY, private_file
from turns.jobs.vault import unlocked
from turns.store import seals


def keys_in_use() -> dict[str, str]:
    """By the name of the file that would hold each, though it may have come from a variable."""
    return {SECRET_KEY: settings.SECRET_KEY, SIGNING_KEY: settings.SIGNING_KEY}


def write(folder: Path) -> None:
    """Writers do not wait for it. The database gets its name last, once all is on the disk."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise CommandError(f"{folder} is not empty; name a new folder")
    with ExitStack() as undo:

        def new(name: str) -> Path:
            undo.callback((folder / name).unlink, missing_ok=True)
            return private_file(folder / name)

        for name, key in keys_in_use().items():
            new(name).write_text(key)
        copy = new(f"{DATABASE}.unfinished")
        # Unlike a copy page by page, this leaves behind what has been deleted.
        connection.cursor().execute("VACUUM INTO %s", [str(copy)])
        for file in folder.iterdir():
            _flush(file)
        copy.rename(folder / DATABASE)
        _flush(folder)
        undo.pop_all()


def check_keys() -> None:
    """Keys that only the server's variables hold would be made anew here. Raises Misconfigured."""
    seals.require_key()
    with connection.cursor() as cursor:
        cursor.execute("SELECT past FROM turns_threadwork ORDER BY rowid DESC LIMIT 1")
        for (newest,) in cursor.fetchall():
            unlocked(newest, dict)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
