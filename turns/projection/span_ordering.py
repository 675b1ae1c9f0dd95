"""Prepares spans for `Tracer`: one span for each model call, and parents before their children."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from turns.projection.span_merging import merge_details, merge_duplicate_calls
from turns.record import events as ev
from turns.record.events import Role, Span
from turns.record.facts import Fact, blend

_BOUNDS = (Role.AGENT, Role.WORKFLOW, Role.TOOL, Role.AUXILIARY)


def span_preference(span: Span) -> tuple[bool, bool, int]:
    """Of a span's versions: ended, still open, then its log records, last first."""
    is_log = span.role is Role.LOG
    return is_log, span.ended is None, -(span.time or 0) if is_log else 0


def blend_versions(versions: Sequence[Span]) -> Span:
    """Return one span from `versions`, which are in the order of `span_preference`."""
    fed = dict.fromkeys(result for version in reversed(versions) for result in version.fed)
    span, error = blend(versions), versions[0].error
    logged = next((each.error for each in versions if each.role is Role.LOG and each.error), None)
    if logged and (not error.message if error else not (span.output or span.calls)):
        error = logged
    return replace(span, fed=tuple(fed), error=error)


def arranged(facts: list[Fact]) -> list[Fact]:
    spans = {fact.event.key: fact for fact in facts if isinstance(fact.event, Span)}
    if len(spans) < 2:
        return facts
    ordered = _parents_first(facts, spans)
    for merge in (merge_details, _absorb_inner_calls, merge_duplicate_calls):
        if absorbed := merge(ordered):
            ordered = [fact for fact in ordered if id(fact) not in absorbed]
    return ordered


def _parents_first(facts: list[Fact], spans: dict[str, Fact]) -> list[Fact]:
    """Clocks tie and drift, so the order of start times alone does not ensure it."""
    ordered: list[Fact] = []
    seen: set[int] = set()
    for first in facts:
        line, fact = [], first
        while id(fact) not in seen:
            seen.add(id(fact))
            line.append(fact)
            fact = spans.get(getattr(fact.event, "parent", None) or "", fact)
        ordered += reversed(line)
    return ordered


def _absorb_inner_calls(ordered: list[Fact]) -> set[int]:
    """Layers of instrumentation each report the same call, or its attempts, one inside another."""
    model_around: dict[str | None, Fact] = {}
    inner: dict[str, list[Fact]] = defaultdict(list)
    for fact in ordered:
        if not isinstance(span := fact.event, Span) or span.role in _BOUNDS:
            continue
        outer = model_around.get(span.parent)
        if outer and span.role is Role.MODEL:
            inner[outer.event.key].append(fact)
        if around := fact if span.role is Role.MODEL else outer:
            model_around[span.key] = around
    absorbed: set[int] = set()
    for fact in reversed(ordered if inner else ()):
        if (nested := inner.get(fact.event.key)) and isinstance(fact.event, Span):
            spans = [each.event for each in nested if isinstance(each.event, Span)]
            if _count_successful_calls(spans) > 1:  # a loop that is labelled as one call
                fact.event = replace(fact.event, role=Role.CHAIN)
                continue
            fact.event = _absorbing(fact.event, spans)
            fact.members += (member for each in nested for member in each.members)
            absorbed.update(map(id, nested))
    return absorbed


def _count_successful_calls(spans: list[Span]) -> int:
    facts = [Fact(span, []) for span in spans if not span.error]
    return len(facts) - len(merge_duplicate_calls(facts))


def _absorbing(outer: Span, inner: list[Span]) -> Span:
    last = inner[-1] if not inner[-1].error or outer.error else None
    failed = [
        attempt for span in inner if span is not last and span.error for attempt in _attempts(span)
    ]
    if last is None:
        return replace(outer, failed_attempts=tuple(failed))
    whole = blend([outer, last])
    error = (
        last.error if outer.error and not (outer.error.code or outer.error.message) else outer.error
    )
    return replace(
        whole,
        ended=outer.ended and (last.ended or outer.ended),  # ADK 1's lasts until its tools end
        error=error or (outer.error if not (last.usage or last.finish) else None),
        failed_attempts=(*failed, *last.failed_attempts),
    )


def _attempts(span: Span) -> tuple[ev.Failure, ...]:
    timing = ev.Timing(span.time or 0, span.ended)
    error = span.error or ev.Error()
    own = ev.Failure(source=span.source, key="", error=error, model=span.model, timing=timing)
    return (*span.failed_attempts, own)
