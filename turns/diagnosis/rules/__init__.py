"""One rule for each kind of finding. A rule reads one turn, and yields what it sees there."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable

from msgspec.structs import replace

from turns.diagnosis.data_loss import KINDS_BASED_ON_ABSENCE, has_dropped_attributes
from turns.diagnosis.evidence import Evidence
from turns.diagnosis.findings import Finding
from turns.diagnosis.rules import answers, calls, endings, loops
from turns.record.turns import Turn

MOST = 100  # findings in one root turn

Rule = Callable[[Turn, Evidence], Iterable[Finding]]

RULES: tuple[Rule, ...] = (
    endings.model_error,
    endings.stopped,
    endings.empty_answer,
    endings.child_failed,
    calls.invalid_call,
    calls.tool_failed,
    calls.unanswered_call,
    calls.approval_rejected,
    calls.stray_result,
    answers.ignored_tool_error,
    answers.injection_attempt,
    answers.ungrounded_identifier,
    loops.repeated_call,
    loops.handoff_loop,
)


def findings_in(evidence: Evidence, superseded: Container[str]) -> list[Finding]:
    """The most telling first. Those of one turn with one cause count as one, at the first.

    The turns in `superseded` were retried successfully, and give only suspect findings.
    """
    alike = defaultdict(list)
    for turn in evidence.turns.values():
        excluded_kinds = KINDS_BASED_ON_ABSENCE if has_dropped_attributes(turn, evidence) else ()
        for rule in RULES:
            for finding in rule(turn, evidence):
                if finding.kind in excluded_kinds or (finding.certain and turn.key in superseded):
                    continue
                alike[finding.turn, finding.fingerprint].append(finding)
    found = [replace(each[0], times=sum(one.times for one in each)) for each in alike.values()]
    return sorted(found, key=lambda finding: finding.kind.rank)[:MOST]
