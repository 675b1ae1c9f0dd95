"""The times in ADK's columns, some of which are the writer's local time with no zone."""

import re
from datetime import UTC, datetime
from typing import Any

from turns.formats.databases.tables import text
from turns.formats.entries import Unreadable
from turns.formats.shapes import nanoseconds

_ZONE_STEP_S = 15 * 60
_FURTHEST_ZONE_S = 14 * 3600
_GO_STRING = re.compile(r" ([+-]\d{4}) .*")  # some Go drivers write "… +0200 CEST m=+0.5"


def stamp_of(cell: Any, offset: int = 0) -> float | str | None:
    """A time as its writer's JSON has it: text from Go, seconds from Python."""
    if not isinstance(cell, bytes):
        if cell is not None and not 0 <= cell < 2**63:
            raise Unreadable(f"{cell!r} is not a time")
        return None if cell is None else float(cell)
    if (local := zoneless(cell)) is not None:
        return round(local - offset, 6)
    stamp = _GO_STRING.sub(r"\1", text(cell))
    nanoseconds(stamp)
    return stamp


def zoneless(cell: Any) -> float | None:
    """The seconds that a time with no zone would be in UTC. None for anything else."""
    try:
        moment = datetime.fromisoformat(text(cell))
    except ValueError:
        return None
    return None if moment.tzinfo else moment.replace(tzinfo=UTC).timestamp()


def writers_offset(first: Any, last: Any, created: Any, updated: Any) -> int | None:
    """Seconds east of UTC, from a session's first and last events, and its own times in UTC."""
    evidence = (
        (last, updated, 0.00001),  # later releases copy the event's time into the session
        (first, created, 300),  # a session is mostly created for its first message
        (last, updated, 2),  # earlier ones take the database's clock when the state changes
    )
    for event_time, session_time, tolerance in evidence:
        local, utc = zoneless(event_time), zoneless(session_time)
        if local is not None and utc is not None:
            offset = round((local - utc) / _ZONE_STEP_S) * _ZONE_STEP_S
            if abs(local - utc - offset) <= tolerance and abs(offset) <= _FURTHEST_ZONE_S:
                return offset
    return None
