"""Reads the tasks in an A2A store: at first all, and then those that are new or still open."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from turns.formats.a2a_shapes import STATES, frame_of
from turns.formats.a2a_split import FrameSplitter
from turns.formats.databases.tables import (
    Bookmark,
    Database,
    Row,
    json_in,
    object_in,
    place_of,
    text,
)
from turns.formats.entries import Draft, Refusal, Unreadable


class A2aStore:
    def __init__(self) -> None:
        self.bookmark = Bookmark("tasks", ("id",))
        self._open: set[int] = set()  # a task is overwritten in place until it ends, and not after

    @staticmethod
    def fits(database: Database) -> bool:
        columns = set(database.columns("tasks"))
        has_body = "task" in columns or {"status", "history"} <= columns
        return has_body and {"id", "context_id"} <= columns

    def read(self, database: Database) -> Iterator[Draft | Refusal]:
        earlier, self._open = sorted(self._open), set()
        new = (row["rowid"] for row in self.bookmark.new_rows(database))
        for rowid in chain(earlier, new):
            if row := database.find("tasks", rowid=rowid):
                try:
                    yield from self._split(row)
                except Unreadable as error:
                    yield Refusal(place_of("tasks", row), str(error))

    def _split(self, row: Row) -> Iterator[Draft | Refusal]:
        self._open.add(row["rowid"])
        task = _task_of(row)
        status = frame_of(task).status
        if status is None:
            raise Unreadable("not an A2A task: it has no status")
        splitter = FrameSplitter()
        yield from splitter.add(place_of("tasks", row), task)
        yield from splitter.finish()
        if STATES[status.state].settled:
            self._open.remove(row["rowid"])


def _task_of(row: Row) -> dict[str, Any]:
    """a2a-sdk has a column for each member of a task, and AgentOps one for all of it."""
    task = {"id": text(row["id"]), "contextId": text(row["context_id"])}
    if "task" in row:
        return task | object_in(row, "task")
    members = {name: json_in(row, name) for name in ("status", "history", "artifacts", "metadata")}
    return task | {name: value for name, value in members.items() if value is not None}
