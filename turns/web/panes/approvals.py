"""The guarded writes that wait for a person, in the inbox and on their turns' pages."""

from dataclasses import dataclass

from django.conf import settings

from turns.models import RootTurn, ToolCall, Turn
from turns.record.content import short_digest
from turns.record.outcomes import CallStatus
from turns.review import approvals
from turns.review.approvals import Approval
from turns.web.pages import Context
from turns.web.panes import forks, marks

INBOX = 100


@dataclass(frozen=True, slots=True)
class Question:
    id: str
    approval: Approval
    asker: str  # the id of the turn, root or child, that made the call
    root: Turn


def inbox_page(project_id: int, may_decide: bool) -> Context:
    pending = approvals.pending(project_id, exact=may_decide)
    shown = questions(pending[:INBOX])
    return {
        "section": "approvals",
        "questions": shown,
        "more_questions": len(pending) - len(shown),
        "needs": forks.needs_in(project_id, INBOX),
        "scripted": marks.scripted(each.root.id for each in shown),
        "writes": settings.AGENT_WRITES,
    }


def questions(pending: list[Approval]) -> list[Question]:
    if not pending:
        return []
    roots = {row.id: row for row in RootTurn.objects.filter(id__among={a.turn for a in pending})}
    calls = ToolCall.objects.filter(root__among=roots, status=CallStatus.PENDING)
    askers = {
        (root, call.ref): turn for root, turn, call in calls.values_list("root", "turn", "record")
    }
    return [
        Question(
            short_digest(f"{each.turn} {each.call}".encode())[:12],
            each,
            askers.get((each.turn, each.call), each.turn),
            roots[each.turn],
        )
        for each in pending
        if each.turn in roots
    ]
