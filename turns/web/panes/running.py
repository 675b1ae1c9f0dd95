"""What a person can watch and do while a turn runs here, and once it has."""

from contextlib import suppress

from django.conf import settings

from turns.jobs import control
from turns.jobs.remotes.registry import with_remotes
from turns.jobs.setup import configured_app
from turns.models import Job, RootTurn, Thread, Turn
from turns.record.outcomes import Outcome
from turns.review import approvals
from turns.runner.endings import Misconfigured
from turns.web.pages import Context
from turns.web.panes import marks
from turns.web.panes.approvals import questions


def of_turn(row: Turn, root: Turn, may_decide: bool) -> Context:
    context = at_work(row, may_decide) | {"is_scripted": bool(marks.scripted([root.id]))}
    if row.outcome == Outcome.RUNNING:
        context["queued"] = marks.queued([root.id]).get(root.id)
    if row.is_root and row.record.declared and root.thread:
        context |= continuation(root.thread)
    return context


def at_work(row: Turn, may_decide: bool) -> Context:
    """The calls that wait and the turns that may stream, in this turn or below it."""
    if not Job.objects.filter(project=row.project_id, turn=row.root_id).exists():
        return {}
    unsettled = Turn.objects.filter(
        root=row.root_id, outcome__in=(Outcome.RUNNING, Outcome.WAITING)
    )
    within: dict[str, Turn] = {}
    for each in unsettled.defer("memory").order_by("position"):
        if each.id == row.id or each.parent_id in within:
            within[each.id] = each
    asked = questions(approvals.pending(row.project_id, row.root_id, exact=may_decide))
    return {
        "has_job": True,
        "speakers": [each for each in within.values() if each.outcome == Outcome.RUNNING],
        "questions": [each for each in asked if row.is_root or each.asker in within],
        "writes": settings.AGENT_WRITES,
    }


def continuation(thread: Thread) -> Context:
    """The form for a thread's next turn, which offers the agent of its last."""
    with suppress(Misconfigured):  # the Agents page says what is wrong
        if control.continuable(thread).exists():
            turns = RootTurn.objects.filter(thread=thread).order_by("time", "id")
            return {
                "continues": thread.id,
                "application": with_remotes(configured_app(), thread.project_id),
                "last_agent": turns.values_list("agent", flat=True).last(),
            }
    return {}
