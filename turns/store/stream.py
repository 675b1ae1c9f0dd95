"""A project's events in the order they were stored, which is the order of their cursors."""

from typing import Any

from turns.formats import runs
from turns.models import Entry, Event, InboxItem, RootAlias, Turn
from turns.record import acts, reviews
from turns.record.summary import summary
from turns.store import aliases, cursors
from turns.store.sql import fetch
from turns.store.whole import iso_time

MOST_TOUCHED = 200
# These stand among the touched ids if the counts in a page's header may have changed.
INBOXES, APPROVALS = "inboxes", "approvals"
_OF_INBOXES = {*reviews.ACTIONS, acts.Did.ERASED}


def frames_after(
    project_id: int, cursor: int, limit: int, through: int = 2**63 - 1
) -> list[dict[str, Any]]:
    events = Event.objects.filter(
        project=project_id, cursor__gt=cursor, cursor__lte=through
    ).order_by("cursor")
    return [
        {
            "cursor": str(event.cursor),
            "turn": event.turn_id,
            "root": event.root_id,
            "kind": event.kind,
            "author": event.author,
            "source": event.source,
            "time": iso_time(event.record.time),
            "preview": summary(event.record),
        }
        for event in events[:limit]
    ]


def touched(project_id: int, after_seal: int) -> list[str] | None:
    """The ids of the root turns and threads that later seals added to; None if there are many."""
    entries = Entry.objects.filter(
        project=project_id, number__gte=cursors.entry_number(after_seal + 1, 0)
    ).exclude(format=acts.FORMAT, name=acts.Did.OPENED)  # a look changes nothing on a turn's page
    found = list(entries.values_list("turn", "format", "name")[: MOST_TOUCHED + 1])
    if len(found) > MOST_TOUCHED:
        return None
    ids = {id for id, _, _ in found}
    issued = RootAlias.objects.filter(project=project_id, group_id__among=ids)
    issued_ids = list(issued.values_list("id", flat=True)[: MOST_TOUCHED + 1])
    if len(issued_ids) > MOST_TOUCHED:
        return None
    ids.update(issued_ids)
    threads = (thread for (thread,) in fetch.rows(Turn, "thread", id__among=ids))
    changed = {*ids, *aliases.ids_of(ids), *filter(None, threads)}
    deeds = {name for _, format, name in found if format == acts.FORMAT}
    if deeds & _OF_INBOXES or fetch.rows(InboxItem, "root", root__among=ids):
        changed.add(INBOXES)
    if acts.Did.ERASED in deeds or any(format == runs.FORMAT for _, format, _ in found):
        changed.add(APPROVALS)
    return sorted(changed)
