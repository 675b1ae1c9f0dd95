"""Reads rows from plain tables, and runs none of the SQL that a database itself holds."""

import io
import math
import sqlite3
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from turns.formats.documents import documents
from turns.formats.entries import Refusal, Unreadable
from turns.record import limits

Row = dict[str, Any]  # by column, with text as bytes, since it may not be valid UTF-8

ROWS_AT_ONCE = 2000
BYTES_AT_ONCE = 4 * 2**20

# What an untrusted database may cost for each of its bytes. Real stores need under a tenth of it.
STEPS_PER_BYTE = 5
BYTES_PER_BYTE = 30
_STEPS_PER_CHECK = 1000
_LEAST_SIZE = 2**20


class Unusable(Exception):
    """A fault of the whole database, and not of one row."""


class Database:
    """Every query is short and read to its end, since a store's writer waits for its readers."""

    def __init__(self, connection: sqlite3.Connection, untrusted_size: int | None = None) -> None:
        self._connection = connection
        size = math.inf if untrusted_size is None else max(untrusted_size, _LEAST_SIZE)
        self._steps_left, self._bytes_left = size * STEPS_PER_BYTE, size * BYTES_PER_BYTE
        self._columns: dict[str, list[str]] = {}
        connection.text_factory = bytes
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, limits.DOCUMENT_BYTES)
        connection.set_progress_handler(self._is_spent, _STEPS_PER_CHECK)
        connection.execute("PRAGMA trusted_schema = OFF")
        connection.execute("PRAGMA cell_size_check = ON")
        # Views and virtual tables, which run code when they are read, have no root page.
        plain = "SELECT lower(name) FROM sqlite_master WHERE type = 'table' AND rootpage > 0"
        self.tables = [text(name) for (name,) in connection.execute(plain)]
        connection.set_authorizer(_only_reading)

    def columns(self, table: str) -> list[str]:
        """Empty for a missing table. Generated columns, which run code, are left out."""
        if table in self.tables and table not in self._columns:
            listed = self._connection.execute(f"PRAGMA table_info({_quoted(table)})")
            self._columns[table] = [text(column[1]).lower() for column in listed]
        return self._columns.get(table, [])

    def scan(self, table: str, after: int | None, columns: Sequence[str] = ()) -> Iterator[Row]:
        """The rows after a rowid, in the order they were added."""
        while rows := self._select(
            table,
            columns,
            "rowid > ? ORDER BY rowid",
            [-math.inf if after is None else after],
        ):
            # A damaged table can list its rows out of order, and so lead back to where it began.
            if after is not None and rows[-1]["rowid"] <= after:
                raise Unusable("the database is damaged: its rows are out of order")
            after = rows[-1]["rowid"]
            yield from rows

    def find(self, table: str, columns: Sequence[str] = (), **wanted: Any) -> Row | None:
        if not self.columns(table) or not wanted.keys() <= {"rowid", *self.columns(table)}:
            return None
        where = " AND ".join(f"{name} = ?" for name in wanted)
        found = self._select(table, columns, f"{where} LIMIT 1", list(wanted.values()))
        return found[0] if found else None

    def _select(
        self, table: str, columns: Sequence[str], where: str, values: list[Any]
    ) -> list[Row]:
        names = [name for name in columns or self.columns(table) if name != "rowid"]
        query = f"SELECT {', '.join(map(_quoted, names))}, rowid FROM {table} WHERE {where}"
        cursor = self._connection.execute(query, values)
        rows: list[Row] = []
        size = 0
        for cells in cursor:
            rows.append(dict(zip([*names, "rowid"], cells, strict=True)))
            size += sum(len(cell) for cell in cells if isinstance(cell, bytes))
            if len(rows) >= ROWS_AT_ONCE or size >= BYTES_AT_ONCE:
                break
        cursor.close()
        self._bytes_left -= size
        if self._bytes_left < 0:
            raise Unusable("the database holds far more than its size accounts for")
        if rows and not isinstance(rows[-1]["rowid"], int):
            raise Unusable(f"the table {table} has no row numbers")
        return rows

    def _is_spent(self) -> bool:
        self._steps_left -= _STEPS_PER_CHECK
        return self._steps_left < 0


class Bookmark:
    """How far a table that grows at its end has been read."""

    def __init__(self, table: str, columns: Sequence[str]) -> None:
        self.table, self.columns = table, columns
        self.last: Row | None = None

    def is_lost(self, database: Database) -> bool:
        """SQLite reuses the rowids of deleted rows, and a VACUUM may renumber them all."""
        if self.last is None:
            return False
        now = database.find(self.table, self.columns, rowid=self.last["rowid"])
        return now != self.last

    def new_rows(self, database: Database) -> Iterator[Row]:
        after = self.last["rowid"] if self.last else None
        for row in database.scan(self.table, after, self.columns):
            self.last = row
            yield row


def text(cell: Any) -> str:
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    return "" if cell is None else str(cell)


def place_of(table: str, row: Row) -> str:
    name = text(row.get("id"))[:80]
    shown = f"id {name}" if name and name.isprintable() else f"row {row['rowid']}"
    return f"table {table}, {shown}"


def json_in(row: Row, column: str) -> Any:
    """A cell's JSON, read by the same rules as a file's. None if the cell is empty or missing."""
    cell = row.get(column)
    if not isinstance(cell, bytes) or not cell:
        return cell or None
    found = list(islice(documents(io.BufferedReader(io.BytesIO(cell))), 2))
    if len(found) != 1:
        raise Unreadable(f"{column}: not one JSON value")
    if isinstance(found[0], Refusal):
        raise Unreadable(f"{column}: {found[0].cause}")
    return found[0].value


def object_in(row: Row, column: str) -> dict[str, Any]:
    value = json_in(row, column)
    if value is not None and not isinstance(value, dict):
        raise Unreadable(f"{column}: not a JSON object")
    return value or {}


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _only_reading(
    action: int, _name: str | None, _detail: str | None, _database: str | None, view: str | None
) -> int:
    reads = action in (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_PRAGMA)
    return sqlite3.SQLITE_OK if reads and view is None else sqlite3.SQLITE_DENY
