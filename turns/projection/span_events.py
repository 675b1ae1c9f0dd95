"""Convert the values of one model span to events. No other span is consulted."""

from collections.abc import Iterator
from typing import Any

from turns.record import events as ev
from turns.record.events import Error, Span
from turns.record.outcomes import CallStatus, Outcome, outcome_of_finish


def convert_server_result(call: ev.Asked, common: dict[str, Any]) -> ev.Result:
    ref, failed = call.id or call.name, call.status is CallStatus.ERROR
    return ev.Result(
        **common, ref=ref, name=call.name, value=call.server_result, failed=failed, in_reply=True
    )


def convert_fed_results(span: Span, common: dict[str, Any]) -> Iterator[ev.Result]:
    for number, fed in enumerate(span.fed):
        told = add_key_suffix(common, f"fed {number}")
        yield ev.Result(
            **told,
            ref=fed.id,
            name=fed.name,
            value=fed.value,
            fed=True,
            failed=fed.status in (CallStatus.ERROR, CallStatus.PENDING),
            refused=fed.status is CallStatus.REJECTED,
            error=Error() if fed.status is CallStatus.ERROR else None,
        )


def add_key_suffix(common: dict[str, Any], part: str) -> dict[str, Any]:
    """For one of several events that a span gives."""
    return {**common, "key": f"{common['key']} {part}"}


def convert_model_span(span: Span, common: dict[str, Any]) -> ev.Prompt | ev.Reply | ev.Failure:
    assert span.time is not None
    if not span.ended:
        return ev.Prompt(**common, began=span.time, model=span.model, asked=span.input)
    told: dict[str, Any] = {**common, "id": span.id, "model": span.model, "finish": span.finish}
    told |= {"usage": span.usage, "timing": ev.Timing(span.time, span.ended), "asked": span.input}
    if failed := span.failed_attempts:
        last = failed[-1].timing
        told["timing"] = ev.Timing(min((last and last.ended) or span.time, span.ended), span.ended)
    is_blocked = outcome_of_finish(span.finish) is Outcome.BLOCKED
    if (span.error or is_blocked) and not (span.output or span.calls):
        return ev.Failure(**told, error=span.error or Error(means=Outcome.BLOCKED))
    refs = tuple(call.id or call.name for call in span.calls if not call.is_server_side)
    told["dropped_attribute_count"] = span.dropped_attribute_count
    return ev.Reply(
        **told, parts=span.output, reasoning=span.reasoning, calls=refs, error=span.error
    )
