"""Tells remote agents of tasks whose turns have ended here, whichever process ended them."""

import asyncio
from collections.abc import Iterable

from django.db.models.functions import Now

from turns.jobs import queue
from turns.jobs.remotes import registry
from turns.jobs.remotes.endpoints import UNAVAILABLE, RemoteError
from turns.models import Job, RemoteCancel
from turns.models.a2a import Endpoint
from turns.record.acts import Did
from turns.runner.endings import Misconfigured
from turns.runner.work import Run
from turns.store import seals
from turns.store.audit import acts
from turns.store.sql import bulk
lazy from turns.jobs.remotes.connection import connected

ATTEMPTS = 8
ANSWER_S = 10
AT_ONCE = 20
KEPT_S = 3600  # once done, so that a worker which learns late of the end adds no second cancel
_TASK_CHARS = 1000


def add(job: Job, runs: Iterable[Run]) -> None:
    """Call it in the commit that ends the turns, so that no crash can lose the cancel."""
    for run in runs:
        if run.exchange and run.exchange.task and not run.exchange.is_over:
            task = bulk.column_text(run.exchange.task, _TASK_CHARS)
            named = {"project_id": job.project_id, "turn": job.turn, "agent": run.agent}
            RemoteCancel.objects.get_or_create(**named, task=task, defaults={"due": Now()})


def add_unrecorded(job: Job, root: Run) -> None:
    """For a worker whose turn was ended under it, perhaps before a task's id was on record."""
    if runs := [run for run in root.at_work() if run.exchange]:
        with seals.writing(job.project_id):
            if not Job.objects.filter(id=job.id).exists():
                add(job, runs)


def pass_on(**which: str) -> None:
    """Safe in any number of processes at once. An agent that is away is tried again later."""
    due = RemoteCancel.objects.filter(due__lte=Now(), **which)
    for each in list(due.order_by("due")[:AT_ONCE]):
        if each.is_done:
            each.delete()
            continue
        again = queue.within(ANSWER_S + 5 * 2**each.attempts)
        if not due.filter(id=each.id).update(due=again, attempts=each.attempts + 1):
            continue
        try:
            way = registry.way_to(each.project_id, each.agent)
            status = "cancelled" if asyncio.run(_cancel(*way, each.task)) else "not cancelled"
        except Misconfigured:
            status = "not registered"
        except (RemoteError, TimeoutError) as error:
            is_away = not isinstance(error, RemoteError) or error.code == UNAVAILABLE
            if is_away and each.attempts + 1 < ATTEMPTS:
                continue
            status = "not reached" if is_away else "refused"
        with seals.writing(each.project_id):
            RemoteCancel.objects.filter(id=each.id).update(is_done=True, due=queue.within(KEPT_S))
            about = {"agent": each.agent, "status": status}
            acts.record(each.project_id, "studio", Did.PASSED_ON_CANCEL, each.turn, "", **about)


async def _cancel(endpoint: Endpoint, token: str, task: str) -> bool:
    async with asyncio.timeout(ANSWER_S), connected(endpoint, token) as connection:
        return await connection.cancel(task)
