"""Gives a benchmark's process a store of its own."""

import os
from contextlib import suppress
from pathlib import Path

import django
import psycopg


def environment(folder: Path, name: str) -> dict[str, str]:
    """With DATABASE_URL set, the store is the database `size_NAME` on that server."""
    folder.mkdir(parents=True, exist_ok=True)
    variables = {"STUDIO_HOME": str(folder / name), "DJANGO_SETTINGS_MODULE": "studio.settings"}
    if url := os.environ.get("DATABASE_URL"):
        server = psycopg.connect(url, autocommit=True)
        with server, suppress(psycopg.errors.DuplicateDatabase):
            server.execute(f"CREATE DATABASE size_{name}")
        variables["DATABASE_URL"] = f"{url.rpartition('/')[0]}/size_{name}"
    return variables


def open_store(folder: Path, name: str) -> None:
    """Django takes its database once, so each store needs a new process."""
    os.environ.update(environment(folder, name))
    django.setup()
    from studio.schema import ensure_schema

    ensure_schema()
