"""What each entry's events say, which the rows that place them refer to by cursor."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from operator import itemgetter

from turns.models import EventGroup
from turns.models.events import GROUP
from turns.record.events import AnyEvent
from turns.record.identity import StampVotes
from turns.store import cursors
from turns.store.commits.arrivals import Arrival
from turns.store.sql import bulk, fetch


@dataclass(slots=True)
class StoredEntry:
    votes: StampVotes | None  # None if the entry has no stamps, or fold version 1 stored it
    events: list[AnyEvent] = field(default_factory=list)


def keep(project_id: int, arrivals: Iterable[Arrival], group_ids: Mapping[int, str]) -> None:
    """Store all events of `arrivals`, duplicates included. Each entry gets at least one row."""
    rows = []
    for arrival in arrivals:
        events, votes = arrival.reading.events, arrival.votes
        rows += [
            {
                "project_id": project_id,
                "number": cursors.event_cursor(arrival.entry, first) // GROUP,
                "root_id": group_ids[arrival.entry],
                "records": events[first : first + GROUP],
                "votes": votes if votes.best and not first else None,
            }
            for first in range(0, len(events) or 1, GROUP)
        ]
    bulk.put(EventGroup, rows)


def load(project_id: int, at: Collection[int], cache: Mapping[int, StoredEntry]) -> list[AnyEvent]:
    """Return the events at the cursors `at`. Those of the entries in `cache` need no query."""
    numbers = {cursor // GROUP for cursor in at if cursors.entry_of_event(cursor) not in cache}
    chunks: dict[int, list[AnyEvent]] = {}
    if numbers:
        chunks.update(
            fetch.rows(EventGroup, "number records", project=project_id, number__among=numbers)
        )
    return [
        chunks[cursor // GROUP][cursor % GROUP]
        if cursor // GROUP in numbers
        else cache[cursors.entry_of_event(cursor)].events[cursors.get_event_index(cursor)]
        for cursor in at
    ]


def load_entries(group_ids: Collection[str]) -> dict[str, dict[int, StoredEntry]]:
    """Return all stored events of the given entry groups, by group id and entry number."""
    groups: dict[str, dict[int, StoredEntry]] = defaultdict(dict)
    if group_ids:
        rows = fetch.rows(EventGroup, "number root votes records", root__among=group_ids)
        for number, group_id, votes, events in sorted(rows, key=itemgetter(0)):
            entry_number = cursors.entry_of_event(number * GROUP)
            groups[group_id].setdefault(entry_number, StoredEntry(votes)).events += events
    return groups
