"""One number orders a project's events: seal, then entry in the seal, then event in the entry."""

_ENTRY_BITS = 10
_EVENT_BITS = 22

ENTRIES_PER_SEAL = 2**_ENTRY_BITS


def entry_number(seal: int, index: int) -> int:
    return seal << _ENTRY_BITS | index


def seal_of_entry(number: int) -> int:
    return number >> _ENTRY_BITS


def event_cursor(entry: int, index: int) -> int:
    return entry << _EVENT_BITS | index


def entry_of_event(cursor: int) -> int:
    return cursor >> _EVENT_BITS


def get_event_index(cursor: int) -> int:
    """Return the index of the event at `cursor` among those of its entry."""
    return cursor % (1 << _EVENT_BITS)


def end_of_seal(seal: int) -> int:
    """The cursor that follows every event up to this seal, and precedes every later one."""
    return event_cursor(entry_number(seal + 1, 0), 0) - 1


def parse(text: str) -> int:
    """A cursor, seal or entry number from outside. Raises ValueError if it cannot be one."""
    if not (text.isascii() and text.isdigit() and len(text) < 20 and int(text) < 2**63):
        raise ValueError(f"{text[:40]!r} is not a cursor")
    return int(text)
