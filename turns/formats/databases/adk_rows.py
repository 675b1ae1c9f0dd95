"""Makes an ADK event of a row, in the layouts with one JSON column and with a column a field."""

from typing import Any

from turns.formats.databases import pickles
from turns.formats.databases.tables import Row, json_in, object_in, text
from turns.formats.databases.times import stamp_of
from turns.formats.entries import Unreadable

_TEXTS = (
    "id",
    "invocation_id",
    "author",
    "branch",
    "isolation_scope",
    "error_code",
    "error_message",
    "finish_reason",
    "model_version",
)
_FLAGS = ("partial", "turn_complete", "interrupted")
_JSON_ENDINGS = ("content", "_json", "_metadata", "_transcription")


def event_of(row: Row, offset: int) -> dict[str, Any]:
    """`offset` is the writer's distance from UTC, in seconds, for a time that names no zone."""
    event = object_in(row, "event_data") if "event_data" in row else _from_columns(row)
    if not event.get("author"):
        raise Unreadable("not an ADK event: it has no author")
    if not event.get("timestamp"):
        event["timestamp"] = stamp_of(row.get("timestamp"), offset)
    return event


def _from_columns(row: Row) -> dict[str, Any]:
    event: dict[str, Any] = {name: text(row[name]) for name in _TEXTS if row.get(name)}
    event |= {name: True for name in _FLAGS if text(row.get(name)) in ("1", "true")}
    for column in row:
        if column.endswith(_JSON_ENDINGS) and (value := json_in(row, column)) is not None:
            event[column.removesuffix("_json")] = value
    return event | {"actions": _actions(row)}


def _actions(row: Row) -> Any:
    """Python pickles them, and Go writes JSON."""
    cell = row.get("actions")
    if not (isinstance(cell, bytes) and cell.startswith(b"\x80")):
        return object_in(row, "actions")
    try:
        return pickles.data_of(cell)
    except Unreadable as error:
        raise Unreadable(f"actions: {error}") from None
