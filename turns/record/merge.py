"""Makes each source's ordered account of the events that any number of records hold."""

import math
from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter

import msgspec
from msgspec.structs import replace

from turns.projection.span_ordering import blend_versions, span_preference
from turns.record import events as ev
from turns.record.events import AnyEvent, Source
from turns.record.facts import BY_TIME, Fact, blend, bound_untimed
from turns.record.identity import is_unique


def accounts_of(events: Sequence[AnyEvent], arrivals: Sequence[int]) -> dict[Source, list[Fact]]:
    """Each source's facts in the order they happened, the best source first.

    The order and repetition of `events` do not matter. `arrivals` ranks those that only their
    arrival can put in order; for the rest it is 0.
    """
    versions: dict[Source, dict[tuple[type, str], list[int]]] = defaultdict(dict)
    for index, event in enumerate(events):
        versions[event.source].setdefault((type(event), event.key), []).append(index)
    accounts = {}
    for source in sorted(versions, key=attrgetter("rank")):
        account = [_fact(events, arrivals, members) for members in versions[source].values()]
        bound_untimed([(fact.event, fact) for fact in account])
        if source is Source.SESSION:
            _results_after_children(account)
        accounts[source] = sorted(account, key=BY_TIME)
    return accounts


def _fact(events: Sequence[AnyEvent], arrivals: Sequence[int], members: list[int]) -> Fact:
    if len(members) == 1:
        return Fact(events[members[0]], members, arrivals[members[0]])
    members.sort(key=lambda index: _preference(events[index]))
    versions = [events[index] for index in members]
    if spans := [version for version in versions if isinstance(version, ev.Span)]:
        return Fact(blend_versions(spans), members)
    time = min((version.time for version in versions if version.time is not None), default=None)
    # The version with the most before it comes from the fullest record.
    fullest = max(members, key=lambda index: (events[index].order, -arrivals[index]))
    whole = replace(blend(versions), time=time, order=events[fullest].order)
    return Fact(whole, members, arrivals[fullest])


def _preference(event: AnyEvent) -> tuple[object, ...]:
    """The fullest version wins, then the earliest; the rest only makes the choice repeatable."""
    size = sum(part.size or len(part.text.encode()) for part in event.contents)
    first = span_preference(event) if isinstance(event, ev.Span) else ()
    return *first, -size, event.time or math.inf, msgspec.json.encode(event)


def _results_after_children(account: list[Fact]) -> None:
    """ADK stamps the results of parallel calls with the time of the first to end."""
    last: dict[str, int] = {}
    for event in (fact.event for fact in account):
        if (call := event.place.call) and event.time:
            last[call] = max(last.get(call, 0), event.time)
    for fact in account if last else ():
        result = fact.event
        if not isinstance(result, ev.Result) or result.interim or not is_unique(result.ref):
            continue
        if result.time and result.time < (time := last.get(result.ref, 0)):
            fact.event = replace(result, time=time + 1)
