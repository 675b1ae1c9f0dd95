"""Find the child turns that failed and then succeeded on a retry."""

from collections.abc import Hashable

from turns.diagnosis.evidence import Evidence
from turns.diagnosis.rules.calls import asked
from turns.diagnosis.rules.endings import has_failed
from turns.record.outcomes import Outcome
from turns.record.turns import Relation, ToolCall, Turn


def is_retryable_failure(turn: Turn) -> bool:
    """Return whether `turn` is a failed child that a later sibling could supersede."""
    return turn.relation in (Relation.DELEGATION, Relation.STAGE) and has_failed(turn)


def find_superseded_turns(evidence: Evidence) -> set[str]:
    """Return the keys of the failed children whose retry completed, and of their descendants.

    `evidence` must contain each failed child's siblings of the same agent with the calls that
    opened them, and the ancestors of every turn in it.
    """
    if not any(map(is_retryable_failure, evidence.turns.values())):
        return set()
    calls = {call.position: call for own in evidence.calls.values() for call in own}
    children = [
        (turn, None if turn.call is None else calls.get(turn.call))
        for turn in evidence.turns.values()
        if turn.parent is not None
    ]
    last_successes = {
        _get_request_key(turn, call): turn
        for turn, call in children
        if turn.outcome is Outcome.COMPLETED
    }
    superseded: set[str] = set()
    for turn, call in children:  # a parent precedes its children
        if turn.parent in superseded:
            superseded.add(turn.key)
        elif is_retryable_failure(turn) and not _may_have_ended_parent(turn, call, evidence):
            retry = last_successes.get(_get_request_key(turn, call))
            if retry and _is_retry(retry, turn, evidence):
                superseded.add(turn.key)
    return superseded


def _get_request_key(child: Turn, call: ToolCall | None) -> Hashable:
    """Return a key that is equal for two children that were given the same work."""
    request = asked(call) if call and call.arguments else child.input or child.call
    return child.parent, child.agent, child.relation, request


def _may_have_ended_parent(child: Turn, call: ToolCall | None, evidence: Evidence) -> bool:
    parent = evidence.turns[child.parent or ""]
    return parent.outcome.unsuccessful and (call is None or call.step == parent.steps)


def _is_retry(retry: Turn, failed: Turn, evidence: Evidence) -> bool:
    """Return whether `retry` followed `failed`, as opposed to being a parallel branch."""
    start_time = retry.first_seen
    if retry.call is not None and retry.call == failed.call:
        if retry.input != failed.input:
            return False
        # Children of one call all have its start time, so a step's start time is compared.
        last_step = evidence.last_steps.get(retry.key)
        start_time = last_step.started if last_step else retry.last_seen
    overlaps = start_time and failed.last_seen and start_time < failed.last_seen
    return retry.position > failed.position and not overlaps
