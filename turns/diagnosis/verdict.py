"""A few plain sentences on a turn that did not complete cleanly. They keep to the record."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from turns.diagnosis.evidence import Evidence
from turns.diagnosis.explanations import Explanation, Within, explain_ending, explain_finding
from turns.diagnosis.findings import Finding, Kind
from turns.diagnosis.rules.endings import has_failed
from turns.record.events import Error
from turns.record.outcomes import Outcome
from turns.record.phrases import counted
from turns.record.summary import error_line
from turns.record.turns import Turn

_OPENINGS = {
    Outcome.FAILED: "The turn failed",
    Outcome.TRUNCATED: "The answer was cut off by the output limit",
    Outcome.BLOCKED: "The turn was blocked",
    Outcome.BUDGET_EXHAUSTED: "The turn ran out of budget",
    Outcome.CANCELLED: "The turn was cancelled",
    Outcome.INCOMPLETE: "The record stops with no ending",
}


@dataclass(frozen=True, slots=True)
class Verdict:
    headline: str
    wrong: str
    within: Within | None  # None where the record does not tell
    fine: str
    advice: str
    turn: str  # the key of the turn that holds the first fault
    step: int | None
    certain: bool = True
    error: Error | None = None  # the one that ended that turn

    @property
    def text(self) -> str:
        said = f"The error reads “{line}”." if (line := error_line(self.error)) else ""
        return " ".join(filter(None, (self.headline, self.wrong, said, self.fine, self.advice)))


def verdict_on(turn: Turn, evidence: Evidence, findings: Sequence[Finding]) -> Verdict | None:
    """`findings` are those of the turn and its descendants, the most telling first.

    Of the evidence it needs only the turns that did not complete, each with its last step's calls.
    """
    if turn.outcome in (Outcome.RUNNING, Outcome.WAITING):
        return None
    if turn.outcome is Outcome.COMPLETED:
        return _on_completed(turn, evidence, findings) if findings else None
    stopped = first_fault(turn, evidence)
    why = explain_ending(stopped, evidence)
    inside = f"in {stopped.agent or 'a child turn'}," if stopped is not turn else ""
    headline = " ".join(filter(None, (_OPENINGS[turn.outcome], inside, why.where)))
    why = _with_lead_up(why, stopped, findings)
    wrong = " ".join(filter(None, (why.wrong, _claim(turn))))
    fine = _fine(stopped, why, stopped is not turn)
    step = stopped.steps or None
    headline = headline.removesuffix(",") + "."
    told = headline, wrong, why.within, fine, why.advice
    return Verdict(*told, stopped.key, step, error=stopped.error or turn.error)


def telling(turn: Turn, findings: Sequence[Finding]) -> Finding | None:
    """The one finding to name. That an error was ignored says more than the error does."""
    if turn.outcome is Outcome.COMPLETED:
        return min(
            findings, key=lambda each: each.kind is not Kind.IGNORED_TOOL_ERROR, default=None
        )
    own = (each for each in findings if each.turn == (turn.ended_in or turn.key))
    return next(own, None)


def first_fault(turn: Turn, evidence: Evidence) -> Turn:
    """Follows the turn's ending down through the children that it came from."""
    while True:
        if turn.ended_in:
            turn = evidence.turns[turn.ended_in]
        step = evidence.last_steps.get(turn.key)
        if step and step.error:
            return turn
        called = (
            evidence.turns.get(call.child) for call in evidence.last_calls(turn) if call.child
        )
        alike = (child for child in called if child and _passed_up(child, turn))
        if not (child := next(alike, None)):
            return turn
        turn = child


def _passed_up(child: Turn, parent: Turn) -> bool:
    if parent.declared:  # the runner goes on after a child, unless one ending stops them both
        return (child.outcome, child.error) == (parent.outcome, parent.error)
    if parent.outcome is Outcome.FAILED:
        return has_failed(child)
    return child.outcome is parent.outcome


def _on_completed(turn: Turn, evidence: Evidence, findings: Sequence[Finding]) -> Verdict:
    first = telling(turn, findings)
    assert first
    if child := _stopped_child(first, evidence):
        stopped = first_fault(child, evidence)
        why = explain_ending(stopped, evidence)
        ended = f"{stopped.agent or 'a child turn'} ended as {stopped.outcome.replace('_', ' ')}"
        headline = f"The turn completed, but {ended} {why.where}".rstrip() + "."
        unsaid = " The answer does not seem to say so." * (first.kind is Kind.IGNORED_TOOL_ERROR)
        fine = f"{turn.agent or 'The agent'} went on."
        told = headline, why.wrong + unsaid, why.within, fine, why.advice
        return Verdict(*told, stopped.key, stopped.steps or None, error=stopped.error)
    why = explain_finding(first, findings)
    inside = f" in {first.agent}" if first.turn != turn.key and first.agent else ""
    headline = f"The turn completed, but {why.where}{inside}."
    fine = "" if first.kind is Kind.EMPTY_ANSWER else _succeeded(turn)
    told = headline, why.wrong, why.within, fine, why.advice
    return Verdict(*told, first.turn, first.step, first.kind.certain)


def _stopped_child(finding: Finding, evidence: Evidence) -> Turn | None:
    """The child that did not complete, if the finding is about one or in one."""
    failed = (c for c in evidence.turns.values() if c.parent == finding.turn and has_failed(c))
    if finding.kind is Kind.CHILD_FAILED:
        named = [child for child in failed if child.agent == finding.subject]
        return next((child for child in named if child.call == finding.call), named[0])
    if finding.kind is Kind.IGNORED_TOOL_ERROR:
        return next((child for child in failed if child.call == finding.call), None)
    owner = evidence.turns.get(finding.turn)
    return owner if owner and owner.outcome.unsuccessful else None


def _with_lead_up(why: Explanation, turn: Turn, findings: Sequence[Finding]) -> Explanation:
    """A spent budget is seldom the cause: what it was spent on is."""
    for finding in findings if turn.outcome is Outcome.BUDGET_EXHAUSTED else ():
        spent_on = finding.kind in (Kind.REPEATED_CALL, Kind.INVALID_CALL, Kind.EMPTY_ANSWER)
        if (spent_on and finding.turn == turn.key) or finding.kind is Kind.HANDOFF_LOOP:
            lead_up = explain_finding(finding, findings)
            return replace(why, wrong=f"{why.wrong} {lead_up.wrong}", advice=lead_up.advice)
    return why


def _claim(turn: Turn) -> str:
    return f"The sender reported {turn.claimed}." if turn.contradicts_claim else ""


def _fine(turn: Turn, why: Explanation, in_child: bool) -> str:
    replies = turn.steps - why.spoils_step
    worked = _worked(turn)
    facts = [counted(replies, "model step")] if replies > 0 else []
    facts += [counted(worked, "tool call")] if worked else []
    inside = f", in {turn.agent}," if in_child and turn.agent else ""
    return f"Up to there{inside or ','} {' and '.join(facts)} succeeded." if facts else ""


def _succeeded(turn: Turn) -> str:
    worked = _worked(turn)
    some = f"{worked:,} of " if worked < turn.calls else ""
    calls = f"{some}its {counted(turn.calls, 'tool call')} succeeded" if worked else ""
    answered = "It gave an answer" if turn.output else ""
    said = ", and ".join(filter(None, (answered, calls)))
    return said and f"{said[0].upper()}{said[1:]}."


def _worked(turn: Turn) -> int:
    return turn.calls - turn.failed_calls - turn.pending_calls - turn.rejected_calls
