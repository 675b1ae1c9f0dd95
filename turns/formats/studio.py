"""Entries that the studio writes itself, which hold events as they are."""

from typing import Any

import msgspec

from turns.formats.entries import Draft, Reading
from turns.record.events import AnyEvent
from turns.record.identity import Key

FORMAT = "studio"


class StudioEntry(msgspec.Struct):
    turn: str
    events: list[AnyEvent]


def turn_key(turn_id: str) -> Key:
    """The key by which a turn is known under an id that it has, or once had."""
    return Key(f"turn {turn_id}")


def draft(turn_id: str, events: list[AnyEvent]) -> Draft:
    return Draft.of(FORMAT, "", msgspec.to_builtins(StudioEntry(turn_id, events)))


def read(document: Any) -> Reading:
    entry = msgspec.convert(document, StudioEntry)
    return Reading([turn_key(entry.turn)], events=entry.events)
