"""Tells a store's kind by its tables, and gives a database that cannot be read one refusal."""

import io
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path

from turns.formats.databases import opening
from turns.formats.databases.a2a_store import A2aStore
from turns.formats.databases.adk_store import AdkStore
from turns.formats.databases.tables import Database, Unusable
from turns.formats.entries import Draft, Refusal

LOCKED = Refusal("", "the database is locked by another program")
_KINDS: tuple[type[AdkStore | A2aStore], ...] = (AdkStore, A2aStore)


def split(file: io.BufferedReader) -> Iterator[Draft | Refusal]:
    return _whole(opening.from_bytes(file))


def split_path(path: Path) -> Iterator[Draft | Refusal]:
    return _whole(opening.in_place(path))


def _whole(opened: AbstractContextManager[Database]) -> Iterator[Draft | Refusal]:
    item = None
    for item in Store().read(opened):
        yield item
    if item is None:
        yield Refusal("", "the store holds no events or tasks")


class Store:
    """One database, which may hold both kinds. Each read gives what came since the last."""

    def __init__(self) -> None:
        self._readers: dict[type, AdkStore | A2aStore] = {}

    def read(self, opened: AbstractContextManager[Database]) -> Iterator[Draft | Refusal]:
        try:
            with opened as database:
                yield from self._read(database)
        except (sqlite3.Error, Unusable, UnicodeDecodeError) as error:
            self._readers.clear()  # their bookmarks may lie past rows that were never passed on
            yield _refusal(error)

    def _read(self, database: Database) -> Iterator[Draft | Refusal]:
        kinds = [kind for kind in _KINDS if kind.fits(database)]
        if not kinds:
            tables = ", ".join(name[:30] for name in database.tables[:6]) or "none"
            raise Unusable(f"not an ADK session store or A2A task store; its tables are: {tables}")
        for kind in kinds:
            if kind not in self._readers or self._readers[kind].bookmark.is_lost(database):
                self._readers[kind] = kind()
            yield from self._readers[kind].read(database)


def _refusal(error: Exception) -> Refusal:
    if isinstance(error, Unusable):
        return Refusal("", str(error))
    code = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT")
    if code.startswith("SQLITE_BUSY"):
        return LOCKED
    if code == "SQLITE_INTERRUPT":
        return Refusal("", "the database takes far more work to read than its size accounts for")
    is_damaged = code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))
    fault = "is damaged or cut off" if is_damaged else "cannot be read"
    return Refusal("", f"the database {fault}: {str(error)[:200]}")
