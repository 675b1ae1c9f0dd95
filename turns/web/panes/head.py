"""A turn's head: its stamps, its place in the thread, and where it went wrong."""

from collections.abc import Iterable
from dataclasses import dataclass

from turns.diagnosis.data_loss import get_warnings
from turns.models import ChildTurn, ModelStep, RootTurn, ToolCall, Turn
from turns.record import limits, turns
from turns.record.content import Content
from turns.record.outcomes import CallStatus, Outcome
from turns.store import room, texts, verdicts
from turns.store.commits.rows import turn_id
from turns.store.order import PageKey
from turns.web import wording
from turns.web.pages import Context
from turns.web.tags.common import LOADED_ON_SIGHT_BYTES

TITLE_CHARS = 140
PRELOADED = 20


@dataclass(frozen=True, slots=True)
class Fault:
    """The turn in which things stopped, its last step, and the calls left failed or open there."""

    turn: Turn
    step: turns.Step | None
    calls: list[turns.ToolCall]


def head(row: Turn, tab: str) -> Context:
    root = row if row.is_root else RootTurn.objects.get(id=row.root_id)
    turn: turns.Turn = row.record
    verdict, findings = verdicts.of_turn(row)
    key = verdict.turn if verdict else turn.ended_in or turn.key
    at_fault = row if key == turn.key else ChildTurn.objects.get(id=turn_id(root.id, key))
    fault = None if turn.outcome in (Outcome.COMPLETED, Outcome.RUNNING) else _fault(at_fault)
    siblings = RootTurn.objects.filter(thread=root.thread_id)
    whole_title = (
        len(turn.input) == 1 and turn.input[0].kind == "text" and "\n" not in turn.input[0].text
    )
    return {
        "pane": "turn/turn.html",
        "tab": tab,
        "tab_template": f"turn/{tab}.html",
        "row": row,
        "root": root,
        "turn": turn,
        "parent": row.parent_id and Turn.objects.defer("memory").get(id=row.parent_id),
        "title": row.request if row.is_root else turn.agent,
        "shows_input": turn.input
        and not (row.is_root and whole_title and len(row.request) <= TITLE_CHARS),
        "number_in_thread": siblings.filter(PageKey.of(root).earlier).count() + 1,
        "turns_in_thread": siblings.count(),
        "records": ChildTurn.objects.filter(root=root).count() + 1,
        "events_limit": limits.EVENTS_PER_TURN if room.full([root.id]) else None,
        "record_warnings": get_warnings(turn),
        "fault": fault,
        "verdict": verdict,
        "verdict_tone": wording.OUTCOMES[turn.outcome][2] if fault else "warn",
        "evidence_id": at_fault.id,
        "evidence_agent": at_fault.agent,
        "findings": [(finding, turn_id(root.id, finding.turn)) for finding in findings],
    }


def preloaded(row: Turn, more: Iterable[Content]) -> Context:
    """The long values that are in sight when the page opens."""
    contents = [*row.record.contents, *more]
    small = (c.digest for c in contents if c.size <= LOADED_ON_SIGHT_BYTES and c.kind != "file")
    return {"loaded": texts.load(row.project_id, list(filter(None, small))[:PRELOADED])}


def _fault(row: Turn) -> Fault:
    last = row.record.steps
    step = ModelStep.objects.filter(turn=row, number=last).values_list("record", flat=True).first()
    calls = ToolCall.objects.filter(turn=row, step=last).order_by("position")
    unfinished = [
        call
        for call in calls.values_list("record", flat=True)
        if call.error or call.status is CallStatus.PENDING
    ]
    return Fault(row, step, unfinished)
