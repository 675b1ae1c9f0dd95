"""Who decided a guarded write of the runner's, and why."""

from collections.abc import Iterable
from dataclasses import dataclass

import msgspec

from turns.models import Entry, Event, Origin
from turns.record import events as ev
from turns.store import cursors, texts


@dataclass(frozen=True, slots=True)
class Decided:
    by: str
    approved: bool
    reason: str
    time: int | None
    is_here: bool  # or else it came in a copy of a run, and is its sender's claim

    @property
    def verb(self) -> str:
        return "approved" if self.approved else "rejected"


class _Detail(msgspec.Struct):
    reason: str = ""


def of_call(project_id: int, root_id: str, ref: str) -> Decided | None:
    events = Event.objects.filter(root=root_id, kind=ev.Decision.kind)
    return by_call(project_id, events).get(ref)


def by_call(project_id: int, events: Iterable[Event]) -> dict[str, Decided]:
    """The decisions among one root turn's events, by the ref of the call."""
    found = [
        (cursors.entry_of_event(event.cursor), event.record)
        for event in events
        if event.source == ev.Source.STUDIO and isinstance(event.record, ev.Decision)
    ]
    if not found:
        return {}
    loaded = texts.load(project_id, (part.digest for _, each in found for part in each.contents))
    entries = Entry.objects.filter(project=project_id, number__among=[entry for entry, _ in found])
    here = set(entries.filter(origin=Origin.HERE).values_list("number", flat=True))
    return {
        each.id: Decided(
            each.author or "", bool(each.approved), _reason(each, loaded), each.time, entry in here
        )
        for entry, each in found
    }


def _reason(decision: ev.Decision, loaded: dict[str, bytes]) -> str:
    detail = texts.whole_text(decision.detail, loaded) if decision.detail else "{}"
    try:
        return msgspec.json.decode(detail, type=_Detail).reason
    except msgspec.DecodeError:  # an imported copy of a run can hold anything
        return ""
