"""How far back an ADK compaction reaches. Only its entry says, and it is read on demand."""

from contextlib import suppress

import msgspec

from turns.formats import registry
from turns.formats.entries import Unreadable
from turns.formats.shapes import Shape, nanoseconds, shaped


class _Compaction(Shape):
    start_timestamp: float | str | None = None
    end_timestamp: float | str | None = None


class _Actions(Shape):
    compaction: _Compaction = msgspec.field(default_factory=_Compaction)


class _Event(Shape):
    actions: _Actions = msgspec.field(default_factory=_Actions)


def compacted_times(format: str, payload: bytes, key: str) -> tuple[int, int] | None:
    """The times of the first and last events that a summary stands for, if its event says."""
    with suppress(Unreadable):
        event = shaped(msgspec.json.decode(registry.render_part(format, payload, key)), _Event)
        start = nanoseconds(event.actions.compaction.start_timestamp)
        if end := nanoseconds(event.actions.compaction.end_timestamp):
            return start or 0, end
    return None
