"""Joins the small batches that one sender has under way at once, which cost less than a commit.

Nothing waits for company. Those that arrive while a commit is being made share the next.
"""

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from django.db import connection

from turns.formats.readings import Incoming
from turns.models import Origin
from turns.record import limits
from turns.store.commits.append import Effect, append, append_each

SMALL_ENTRIES = 10
SMALL_BYTES = 64 * 2**10


@dataclass(eq=False, slots=True)
class _Batch:
    entries: Sequence[Incoming]
    was_tried: bool = False
    effects: dict[str, Effect] | None = None

    @property
    def names(self) -> set[str]:
        return {key.name for entry in self.entries for key in entry.reading.keys}


@dataclass
class _Line:
    waiting: list[_Batch] = field(default_factory=list)
    committing: threading.Lock = field(default_factory=threading.Lock)

    def take(self) -> list[_Batch]:
        """No two of one turn, so that each is told what it has itself done to that."""
        taken, seen = [], set[str]()
        for batch in self.waiting[: limits.SMALL_BODIES_AT_ONCE]:
            if seen.isdisjoint(names := batch.names):
                self.waiting.remove(batch)
                batch.was_tried = True
                taken.append(batch)
            seen |= names
        return taken


# A seal has one actor. A line lasts for as long as any thread is in it.
_lines: WeakValueDictionary[tuple[int, Origin, str], _Line] = WeakValueDictionary()
_finding = threading.Lock()


def append_gathered(
    project_id: int, incoming: Sequence[Incoming], origin: Origin, actor: str
) -> dict[str, Effect]:
    """As `append`. If a shared commit fails, each batch meets its own fate in one of its own."""
    is_small = len(incoming) <= SMALL_ENTRIES and sum(e.size for e in incoming) <= SMALL_BYTES
    if connection.in_atomic_block or not is_small:  # its caller may yet roll a transaction back
        return append(project_id, incoming, origin, actor)
    with _finding:
        line = _lines.setdefault((project_id, origin, actor), _Line())
    line.waiting.append(own := _Batch(incoming))
    with line.committing:
        while not own.was_tried:
            if (batches := line.take()) == [own]:
                return append(project_id, incoming, origin, actor)
            with suppress(Exception):
                done = append_each(project_id, [each.entries for each in batches], origin, actor)
                for batch, effects in zip(batches, done, strict=True):
                    batch.effects = effects
    return append(project_id, incoming, origin, actor) if own.effects is None else own.effects
