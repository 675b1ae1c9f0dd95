"""Opens a database for reading, and leaves it and its folder as they were."""

import io
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from turns.formats.databases.tables import Database

MAGIC = b"SQLite format 3\0"
SIDE_FILES = ("-wal", "-shm", "-journal")
LOCK_WAIT_S = 5


def is_database(path: Path) -> bool:
    """False for a pipe, which looking at would consume."""
    return path.is_file() and _header(path).startswith(MAGIC)


def beside(path: Path, suffix: str) -> Path:
    """SQLite keeps its side files beside the file itself, and not beside a link to it."""
    return Path(f"{path.resolve()}{suffix}")


@contextmanager
def in_place(path: Path) -> Iterator[Database]:
    """A store that may be in use, with whatever is still in its write-ahead log."""
    with ExitStack() as stack:
        connection = _without_writing(path)
        if connection is None:
            copy = Path(stack.enter_context(TemporaryDirectory())) / "store"
            shutil.copyfile(path, copy)
            for suffix in ("-wal", "-journal"):
                with suppress(FileNotFoundError):
                    shutil.copyfile(beside(path, suffix), beside(copy, suffix))
            connection = _connect(copy, "mode=rw")
        yield Database(stack.enter_context(closing(connection)))


@contextmanager
def from_bytes(file: io.BufferedReader) -> Iterator[Database]:
    """Anyone may have made these bytes, so the work that they can cause is limited."""
    with TemporaryDirectory() as folder:
        copy = Path(folder) / "store"
        with copy.open("wb") as target:
            shutil.copyfileobj(file, target)
        with closing(_connect(copy, "immutable=1")) as connection:
            yield Database(connection, untrusted_size=copy.stat().st_size)


def _without_writing(path: Path) -> sqlite3.Connection | None:
    """None where SQLite must first recover the store, which it may do only in a copy."""
    has_log = beside(path, "-wal").exists()
    if not has_log and _header(path)[18:19] == b"\2":
        # Nobody has it open. Even a read-only connection would create the log and leave it there.
        return _connect(path, "immutable=1")
    if has_log and not beside(path, "-shm").exists():
        return None
    connection = _connect(path, "mode=ro&readonly_shm=1")
    try:
        connection.execute("PRAGMA schema_version").fetchall()
    except sqlite3.Error as error:
        connection.close()
        if error.sqlite_errorname.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN")):
            return None
        raise
    return connection


def _connect(path: Path, options: str) -> sqlite3.Connection:
    uri = f"{path.resolve().as_uri()}?{options}"
    return sqlite3.connect(uri, uri=True, timeout=LOCK_WAIT_S, isolation_level=None)


def _header(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(20)
