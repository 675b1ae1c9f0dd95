"""A thread's state at some point of one of its turns."""

from typing import Any

from turns.models import Event, Turn
from turns.record.content import Content
from turns.record.events import StateChange
from turns.store.order import PageKey
from turns.store.values import Values

TURNS_LOOKED_BACK = 200


def state_before(root: Turn, start: int) -> dict[str, Content]:
    """The thread's state as far as its earlier events tell."""
    earlier = Turn.objects.filter(PageKey.of(root).earlier, thread=root.thread_id)
    ids = [
        root.id,
        *earlier.order_by("-time", "-id").values_list("id", flat=True)[:TURNS_LOOKED_BACK],
    ]
    age = {id: index for index, id in enumerate(ids)}
    events = Event.objects.filter(root__among=ids, kind=StateChange.kind, repeat=False)
    before = events.exclude(root=root, position__gte=start)
    found = [(row.root_id, row.position, row.record) for row in before]
    values: dict[str, Content] = {}
    for _, _, change in sorted(found, key=lambda row: (-age[row[0]], row[1])):
        # An export shows the state at its own time, which may be later than its turn's.
        if not (change.whole and (change.time or 0) >= (root.time or 0)):
            values |= change.values
    return values


def state_at(root: Turn, start: int) -> dict[str, Any]:
    """The same with its values whole. The record tells of a removal as a change to null."""
    contents = state_before(root, start)
    values = Values(root.project_id, contents.values())
    state = {name: values.value(content) for name, content in contents.items()}
    return {name: value for name, value in state.items() if value is not None}
