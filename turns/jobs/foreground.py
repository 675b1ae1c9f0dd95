"""Runs a turn in this process, with or without a server or a worker."""

import time
from contextlib import suppress

from studio.accounts.models import Project
from turns.jobs import control, queue
from turns.jobs.execute import execute
from turns.jobs.leases import LOOK_EVERY_S
from turns.jobs.remotes import cancels
from turns.jobs.sweep import sweep
from turns.models import Job
from turns.runner.agents import App
from turns.runner.chain import ModelChain
from turns.runner.endings import Refused


def run_here(
    app: App,
    chain: ModelChain | None,
    project: Project,
    caller: str,
    agent: str,
    message: str,
    thread: str = "",
    steps: int | None = None,
) -> str:
    """Returns the turn's id once it has settled or waits. Ctrl-C cancels it."""
    waiting = Job.objects.filter(project=project, status=Job.Status.WAITING)
    if thread and waiting.filter(thread=control.thread_work(project, thread)).exists():
        raise Refused("a turn of this thread waits for a person; decide or cancel that one first")
    job = control.start(app, project, caller, agent, message, thread, steps, claimed=True)
    try:
        if job.claim:
            execute(job, app, chain)
        see_through(job, app, chain)
    except KeyboardInterrupt:
        with suppress(Refused):
            control.cancel(project.id, job.turn, caller)
    cancels.pass_on(turn=job.turn)
    return job.turn


def see_through(job: Job, app: App, chain: ModelChain | None) -> None:
    """Runs the thread's turns up to this one, unless another process does, until one waits."""
    ahead = Job.objects.filter(thread=job.thread_id, id__lte=job.id).order_by("id")
    while (first := ahead.only("status").first()) and first.status != Job.Status.WAITING:
        if claimed := queue.claim(first.id):
            execute(claimed, app, chain)
        else:
            time.sleep(LOOK_EVERY_S)
            sweep()
