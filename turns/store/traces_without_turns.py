"""Queries for traces that are stored but made no turn. Each has one row in `Turn`."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from heapq import merge
from operator import attrgetter

from django.db.models import QuerySet

from turns.formats import registry
from turns.formats.otlp.types import RawLog, RawSpan
from turns.models import Entry, Turn
from turns.models.derived import TRACE_WITHOUT_TURN
from turns.record import acts
from turns.store import aliases, seals
from turns.store.order import OWN, PageKey
from turns.store.sql import fetch

ENTRIES_PER_QUERY = 20


@dataclass(frozen=True, slots=True)
class StoredRecord[Record]:
    record: Record
    entry_number: int


@dataclass(slots=True)
class TracePart:
    """The records of consecutive entries of a trace, with the latest version of each span."""

    spans: dict[str, StoredRecord[RawSpan]] = field(default_factory=dict)
    logs: list[StoredRecord[RawLog]] = field(default_factory=list)
    next_entry: int | None = None  # the first entry that was not read

    def add(self, record: RawSpan | RawLog, entry_number: int) -> None:
        if isinstance(record, RawLog):
            self.logs.append(StoredRecord(record, entry_number))
            return
        earlier = self.spans.get(record.id)
        if record.ended or not (earlier and earlier.record.ended):
            self.spans[record.id] = StoredRecord(record, entry_number)

    def list_records(self) -> list[RawSpan | RawLog]:
        spans = (span.record for span in self.spans.values())
        return [*spans, *(log.record for log in self.logs)]


def _get_queryset(project_id: int) -> QuerySet[Turn]:
    rows = Turn.objects.filter(TRACE_WITHOUT_TURN, project=project_id)
    return OWN.newest_first(rows.defer("memory", "record"))


def list_traces(project_id: int, after: PageKey | None, limit: int) -> list[Turn]:
    """Return up to `limit` rows that are older than `after`, newest first."""
    rows = _get_queryset(project_id)
    return list((rows.filter(after.earlier) if after else rows)[:limit])


def count_traces(project_id: int, limit: int) -> int:
    """Count the project's traces without a turn, stopping at `limit`."""
    return _get_queryset(project_id)[:limit].count()


def count_by_keys(project_id: int, key_names: Collection[str]) -> int:
    """Count the traces without a turn among those that have the alias keys `key_names`."""
    if not key_names:
        return 0
    rows = fetch.rows(Turn, "thread", id__among=aliases.named_by(project_id, key_names))
    return sum(thread_id is None for (thread_id,) in rows)


def load_part(
    row: Turn, first_entry: int, max_entries: int, max_bytes: int, min_entries: int = 0
) -> TracePart:
    """Parse entries from `first_entry` on: at least `min_entries`, then within both limits."""
    part, byte_count = TracePart(), 0
    sealed_ids = aliases.ids_of([row.group_id or row.id])
    runs = (_iter_entries(row.project_id, id, first_entry) for id in sealed_ids)
    for index, entry in enumerate(merge(*runs, key=attrgetter("number"))):
        payload = seals.payload_of(entry)
        byte_count += len(payload)
        if index >= min_entries and (index >= max_entries or byte_count > max_bytes):
            part.next_entry = entry.number
            break
        for record in registry.get_format(entry.format).parse_trace(payload):
            part.add(record, entry.number)
    return part


def _iter_entries(project_id: int, turn_id: str, first_entry: int) -> Iterator[Entry]:
    entries = Entry.objects.filter(project=project_id, turn=turn_id).exclude(format=acts.FORMAT)
    entries = entries.order_by("number")
    while batch := list(entries.filter(number__gte=first_entry)[:ENTRIES_PER_QUERY]):
        yield from batch
        if len(batch) < ENTRIES_PER_QUERY:
            return
        first_entry = batch[-1].number + 1
