"""STATE: what each of a turn's events changed, and its artifacts."""

from dataclasses import dataclass

from turns.models import Event, Turn
from turns.record.content import Content
from turns.record.events import Artifact, StateChange
from turns.store.context.state import state_before
from turns.web.pages import Context
from turns.web.panes.events import page_of


@dataclass(frozen=True, slots=True)
class Change:
    event: Event
    name: str
    before: Content | None
    after: Content


def state(root: Turn, start: int) -> Context:
    kinds = (StateChange.kind, Artifact.kind)
    context = page_of(Event.objects.filter(root=root, repeat=False, kind__in=kinds), start)
    events = [event for event in context["events"] if event.kind == StateChange.kind]
    values = state_before(root, start) if events else {}
    changes = []
    for event in events:
        for name, value in event.record.values.items():
            changes.append(Change(event, name, values.get(name), value))
            values[name] = value
    artifacts = [event for event in context["events"] if event.kind == Artifact.kind]
    return context | {"changes": changes, "artifacts": artifacts}
