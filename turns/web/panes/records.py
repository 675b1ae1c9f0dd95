"""TURN RECORDS: the root turn and each child on its own, and the entries behind them."""

from collections import defaultdict
from itertools import chain

from django.db.models import Window
from django.db.models.functions import RowNumber

from turns.models import Entry, Event, Seal, Turn
from turns.record import acts
from turns.record.events import Span
from turns.store import aliases, cursors
from turns.store.commits import reviews
from turns.web.pages import Context

PAGE = 20
TRANSCRIPT = 30
ENTRIES = 20


def records(root: Turn, start: int, first_entry: int) -> Context:
    turns = Turn.objects.filter(root=root, position__gte=start).defer("memory").order_by("position")
    rows = list(turns[: PAGE + 1])
    transcripts = _transcripts(root, rows[:PAGE], start)
    return _entries(root, first_entry) | {
        "cards": [
            (row, transcripts[row.id][:TRANSCRIPT], len(transcripts[row.id]) > TRANSCRIPT)
            for row in rows[:PAGE]
        ],
        "later": rows[PAGE].position if len(rows) > PAGE else None,
        "start": start,
    }


def _transcripts(root: Turn, rows: list[Turn], start: int) -> dict[str, list[Event]]:
    events = Event.objects.filter(root=root, position__gte=start, repeat=False)
    events = events.exclude(kind=Span.kind).order_by("position")
    # Numbering reads all of a turn's events, so a long one has a query of its own.
    short = [row for row in rows if row.record.steps + row.record.calls <= TRANSCRIPT]
    nth = Window(RowNumber(), partition_by="turn", order_by="position")
    numbered = events.filter(turn__in=short).annotate(nth=nth).filter(nth__lte=TRANSCRIPT + 1)
    long = (events.filter(turn=row)[: TRANSCRIPT + 1] for row in rows if row not in short)
    transcripts: dict[str, list[Event]] = defaultdict(list)
    for event in chain(numbered, *long):
        transcripts[event.turn_id].append(event)
    return transcripts


def _entries(root: Turn, first: int) -> Context:
    found = Entry.objects.filter(project=root.project_id, number__gte=first).order_by("number")
    found = found.exclude(format=acts.FORMAT).defer("payload")
    if root.group_id:
        own_numbers = reviews.list_entry_numbers([root.id])[root.id]
        runs = [found.filter(number__among=own_numbers)[: ENTRIES + 1]]
    else:  # for several ids at once, SQLite would read all of the project's entries in order
        runs = [found.filter(turn=id)[: ENTRIES + 1] for id in aliases.ids_of([root.id])]
    entries = sorted(chain.from_iterable(runs), key=lambda entry: entry.number)[: ENTRIES + 1]
    numbers = [cursors.seal_of_entry(entry.number) for entry in entries]
    seals = Seal.objects.filter(project=root.project_id, number__among=numbers).defer("entries")
    by_number = {seal.number: seal for seal in seals}
    return {
        "entries": [(entry, by_number.get(n)) for entry, n in zip(entries, numbers, strict=True)][
            :ENTRIES
        ],
        "later_entries": entries[ENTRIES].number if len(entries) > ENTRIES else None,
    }
