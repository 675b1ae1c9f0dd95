"""The turns that `serve --demo` runs on the scripted model, in order."""

from typing import Literal, NamedTuple

from turns.record.outcomes import Outcome


class DemoTurn(NamedTuple):
    agent: str
    message: str
    outcome: Outcome  # where it stands after `then`
    steps: int | None = None  # a budget in place of the agent's own
    continues: bool = False  # the previous turn's thread
    then: Literal["approve", "reject", "cancel"] | None = None  # what a person does as it waits
    reason: str = ""  # that they give


DEMO = (
    DemoTurn("ops", "List the open incidents.", Outcome.COMPLETED),
    DemoTurn("ops", "Why is checkout slow?", Outcome.COMPLETED, continues=True),
    DemoTurn("ops", "Write a report on INC-1041.", Outcome.COMPLETED, continues=True),
    DemoTurn("ops", "Remember that payments must not be restarted.", Outcome.COMPLETED),
    DemoTurn("triage", "Triage INC-1042.", Outcome.COMPLETED),
    DemoTurn(
        "coordinator",
        "Find out what is wrong with search and fix it.",
        Outcome.COMPLETED,
        then="approve",
        reason="The runbook calls for it.",
    ),
    DemoTurn(
        "ops",
        "Restart payments.",
        Outcome.COMPLETED,
        then="reject",
        reason="A restart will not renew the certificate.",
    ),
    DemoTurn("ops", "Resolve INC-1042.", Outcome.CANCELLED, then="cancel"),
    DemoTurn("ops", "Investigate INC-1041.", Outcome.BUDGET_EXHAUSTED, steps=2),
    DemoTurn("triage", "Triage whatever looks worst.", Outcome.BLOCKED),
    DemoTurn("ops", "Act out a cut-off reply.", Outcome.TRUNCATED),
    DemoTurn("ops", "Act out an outage.", Outcome.FAILED),
    DemoTurn("ops", "Restart checkout.", Outcome.WAITING),
)
