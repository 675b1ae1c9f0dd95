"""The guarded writes that wait for a person, and their decisions."""

from dataclasses import dataclass
from typing import Any

from studio.accounts.access import barred_callers
from studio.accounts.models import Project
from turns.jobs import ledger, queue
from turns.jobs.vault import unlocked
from turns.models import Job
from turns.review import waiting
from turns.runner.agents import App
from turns.runner.chain import Clock
from turns.runner.endings import Refused
from turns.runner.scribe import Scribe
from turns.runner.values import well_formed
from turns.runner.work import Work

MAX_REASON = 2000


class NotAllowed(Refused):
    """The call can be decided, but not by this caller."""


@dataclass(frozen=True)
class Approval:
    turn: str  # the root turn
    call: str
    agent: str
    tool: str
    arguments: Any
    caller: str  # who started the turn
    asked: int


def pending(project_id: int, turn_id: str | None = None, *, exact: bool = False) -> list[Approval]:
    """The oldest first. Whoever may decide needs `exact` arguments: a mask can hide anything."""
    found = []
    for turn, work in waiting.works(project_id, turn_id):
        for run, call in work.root.pending():
            given = call.request.arguments
            arguments = given if exact else waiting.as_recorded(project_id, given)
            asked = call.request.name, arguments, work.ambient.caller
            found.append(Approval(turn, call.ref, run.agent, *asked, work.paused))
    return found


def decide(
    app: App,
    project_id: int,
    turn_id: str,
    ref: str,
    by: str,
    approved: bool,
    reason: str,
    *,
    may_approve_own: bool = True,
) -> None:
    """Records the decision. The turn goes on once none of its calls is left undecided."""
    reason = well_formed(reason).strip()
    if not any(character.isalnum() for character in reason):
        raise Refused("give a reason for the record")
    if len(reason) > MAX_REASON:
        raise Refused(f"the reason is over {MAX_REASON:,} characters")
    with ledger.unsettled(project_id, turn_id) as job:
        scribe = Scribe(unlocked(job.work, Work), app.policies, Clock())
        if scribe.work.sample:
            raise Refused("this turn is an eval sample, so its case answers its approvals")
        held = {call.ref: (run, call) for run, call in scribe.work.root.pending()}
        if job.status != Job.Status.WAITING or ref not in held:
            raise Refused("that call is not waiting for a decision; somebody may have just made it")
        if approved:
            _check_approver(project_id, by, scribe.work.ambient.caller, may_approve_own)
        scribe.decided(*held.pop(ref), by, approved, reason)
        ledger.store(job, scribe.take(), by)
        if not held:
            queue.release(row := Job.objects.filter(id=job.id))
            queue.announce(row)


def _check_approver(project_id: int, by: str, caller: str, may_approve_own: bool) -> None:
    if caller in barred_callers(Project.objects.get(id=project_id), by):
        raise NotAllowed(
            "in this project, whoever started a turn may not approve its writes,"
            " and a token counts as the person who made it"
        )
    if by == caller and not may_approve_own:
        raise NotAllowed("a token may not approve a write in a turn that it started")
