"""How replies and errors become model steps and their attempts."""

from turns.record import events as ev
from turns.record.content import Parts
from turns.record.outcomes import Outcome, asks_for_tools, outcome_of_finish
from turns.record.turns import Attempt, Step


def attempt_of(
    event: ev.Reply | ev.Failure, prompt: ev.Prompt | None, before: int | None
) -> Attempt:
    """Measured times where there are any; otherwise the call lies between two events."""
    model = event.model or (prompt.model if prompt else None)
    if event.timing:
        return Attempt(model, event.error, event.timing.began, event.timing.ended)
    if event.time is None or (isinstance(event, ev.Reply) and event.timed_at_start):
        return Attempt(model, event.error, started=event.time)
    return Attempt(model, event.error, (prompt and prompt.began) or before, event.time)


def is_piece_of(reply: ev.Reply, step: Step) -> bool:
    """Whether a reply is more of the model call that the step holds.

    Some sources store a streamed call as several replies. Each repeats the prompt's token count,
    which otherwise grows from step to step, and gives the output count so far.
    """
    if reply.continues is not None:
        return reply.continues and step.pieces > 0
    if not step.pieces or not reply.usage.input or reply.usage.input != step.usage.input:
        return False
    if reply.source in (ev.Source.TRACE, ev.Source.STUDIO):
        return False
    if step.finish:
        return step.pieces > 1 and bool(reply.calls) and set(reply.calls) <= set(step.calls)
    if not (reply.parts or reply.calls):
        return True
    if not step.has_results:
        return bool(reply.calls)
    grew = (reply.usage.output or 0) > (step.usage.output or 0)
    return reply.timed_at_start and bool(reply.calls) and grew


def outcome_after(step: Step) -> Outcome | None:
    """How the turn ends if this reply is the last thing in it; None if more is due."""
    forced = step.error.outcome if step.error else outcome_of_finish(step.finish)
    if forced is Outcome.INCOMPLETE and step.calls:
        return None
    if forced or step.calls or awaits_code(step.parts) or asks_for_tools(step.finish):
        return forced
    return Outcome.COMPLETED


def awaits_code(parts: Parts) -> bool:
    """Code, or its output, is for the model to go on from, and is no answer."""
    return bool(parts) and parts[-1].kind == "code"
