"""What the model saw in a step. It is read from the entries on demand, so ingest pays nothing."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import msgspec

from turns.formats import registry, runs
from turns.formats.otlp import requests as traced
from turns.formats.otlp.types import RawLog, RawSpan
from turns.formats.requests import AgentSetup, StepRequest
from turns.models import Entry, Event, ModelStep, RootTurn, Turn
from turns.record.events import Prompt, Role, Source, Span
from turns.runner.transcript import Request
from turns.store import cursors, seals
from turns.store.context import history

__all__ = ["NoSuchStep", "StepRequest", "back_from", "last_asked", "of_run", "of_step", "sources"]

ENTRIES_AT_ONCE = 50
SETUP_EVENT_COUNT = 3  # a transcript gives its instructions before the first response


class NoSuchStep(LookupError):
    """The message says which steps the turn has."""


def of_step(turn: Turn, number: int) -> StepRequest:
    """The request of a step's last attempt.

    The step after the turn's last is the request that has had no reply, or else the history that
    a further step would begin with.
    """
    return next(back_from(turn, number))


def back_from(turn: Turn, last: int) -> Iterator[StepRequest]:
    """The requests of a step and of those before it. They share one reading of the history."""
    if not 1 <= last <= turn.record.steps + 1:
        raise NoSuchStep(f"There is no step {last}; this turn has {turn.record.steps}.")
    past: history.History | None = None
    setup: AgentSetup | None = None
    for number in range(last, 0, -1):
        row = ModelStep.objects.filter(turn=turn, number=number).first()
        events = sources(turn, number)
        seen = _run_here(events) or _traced(turn, events)
        asked = row.record if row else turn.record.prompt
        seen = replace(seen, model=seen.model or (asked and asked.model))
        if seen.reconstructed:
            position = row.position if row else events[-1].position if events else None
            past = (past and past.up_to(position)) or history.before(turn, position)
            seen = replace(
                seen,
                request=msgspec.structs.replace(seen.request, messages=past.messages),
                lacks_oldest=past.lacks_oldest,
                shaped_by=past.shaped_by,
            )
            if not events:
                setup = setup or _load_setup(turn)
                seen = _apply_setup(seen, setup)
        yield seen


def last_asked(turn: Turn) -> int:
    """The number of the last step that sent a request, with a reply or without; 0 if none did."""
    steps: int = turn.record.steps
    if not turn.record.prompt:
        return steps
    last = ModelStep.objects.filter(turn=turn, number=steps).first()
    return steps + (last is None or last.record.pieces > 0)


def sources(turn: Turn, number: int) -> list[Event]:
    """The events whose entries may hold a step's request, in the order they happened."""
    beside = ModelStep.objects.filter(turn=turn, number__in=(number - 1, number + 1))
    positions = dict(beside.values_list("number", "position"))
    events = Event.objects.filter(
        root=turn.root_id,
        position__range=(positions.get(number - 1, 0), positions.get(number + 1, 2**31 - 1)),
        turn=turn,
        step=number,
        source__in=(Source.STUDIO, Source.TRACE),
    )
    found = list(events.order_by("position", "cursor"))
    calls = {
        e.record.key for e in found if isinstance(e.record, Span) and e.record.role is Role.MODEL
    }
    return [
        event
        for event in found
        if isinstance(event.record, Prompt)
        or (isinstance(event.record, Span) and event.record.key in calls)
    ]


def of_run(entry: Entry, key: str) -> Any:
    """A request of a turn run here, as JSON. Its own entry holds only what was new in it."""
    return runs.whole_request(key, _payloads_back_from(entry))


def _payloads_back_from(last: Entry) -> Iterator[bytes]:
    entries = Entry.objects.filter(project=last.project_id, turn=last.turn, format=last.format)
    below = last.number + 1
    while found := list(entries.filter(number__lt=below).order_by("-number")[:ENTRIES_AT_ONCE]):
        yield from map(seals.payload_of, found)
        below = found[-1].number


def _load_setup(turn: Turn) -> AgentSetup:
    """Return the instructions and tools at the start of `turn`, or else of its thread."""
    if turn.parent_id:  # an entry's setup is that of its root turn's agent
        return AgentSetup()
    turns = [turn]
    if turn.thread_id:
        turns += (
            RootTurn.objects.filter(thread=turn.thread_id)
            .defer("memory")
            .order_by("time", "id")[:1]
        )
    for candidate in dict.fromkeys(turns):
        events = Event.objects.filter(root=candidate.root_id, turn=candidate).order_by("position")
        for entry in _entries(list(events[:SETUP_EVENT_COUNT])):
            setup = registry.get_format(entry.format).parse_setup(seals.payload_of(entry))
            if setup != AgentSetup():
                return setup
    return AgentSetup()


def _apply_setup(seen: StepRequest, setup: AgentSetup) -> StepRequest:
    request = msgspec.structs.replace(
        seen.request, instructions=setup.instructions or "", tools=setup.tools or ()
    )
    has_instructions, has_tools = setup.instructions is not None, setup.tools is not None
    return replace(seen, request=request, has_instructions=has_instructions, has_tools=has_tools)


def _entries(events: list[Event]) -> list[Entry]:
    if not events:
        return []
    numbers = {cursors.entry_of_event(event.cursor) for event in events}
    found = Entry.objects.filter(project=events[0].project_id, number__among=numbers)
    return list(found.order_by("number"))


def _run_here(events: list[Event]) -> StepRequest | None:
    if not events or events[-1].source != Source.STUDIO:
        return None
    prompt = events[-1].record
    try:
        whole = of_run(_entries(events[-1:])[0], prompt.key)
        return StepRequest(msgspec.convert(whole, Request), prompt.model)
    except msgspec.ValidationError:  # a policy has put something else on the record
        return None


def _traced(turn: Turn, events: list[Event]) -> StepRequest:
    """Of several attempts the last counts, and of a span's versions the one that has ended."""
    events = [event for event in events if event.source == Source.TRACE]
    ranks = {event.record.key: (-event.position, event.repeat) for event in reversed(events)}
    spans: list[RawSpan] = []
    logs: dict[str, list[RawLog]] = {key: [] for key in ranks}
    for entry in _entries(events):
        known = {key: list(found) for key, found in logs.items()}  # an exporter may send twice
        for record in registry.get_format(entry.format).parse_trace(seals.payload_of(entry)):
            if isinstance(record, RawSpan):
                spans += [record] if record.id in ranks else []
            elif record.span in ranks and record not in known[record.span]:
                logs[record.span].append(record)
    spans.sort(key=lambda span: (ranks[span.id], span.ended is None, span.failure is not None))
    told = next((logs[span.id] for span in spans if logs[span.id]), [])
    return traced.read(turn.record.agent or "", spans, sorted(told, key=lambda log: log.time))
