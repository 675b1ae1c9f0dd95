"""Runs an eval run's samples in this process, on its agents and models, whoever else is up."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from django.db import connections, transaction
from django.db.models import QuerySet

from turns.jobs import queue
from turns.jobs.evals import control, samples
from turns.jobs.execute import execute
from turns.jobs.leases import LOOK_EVERY_S, RENEW_EVERY_S
from turns.jobs.remotes import cancels
from turns.jobs.sweep import sweep
from turns.models import Job
from turns.runner.agents import App
from turns.runner.endings import Refused


def see_through(
    app: App,
    project_id: int,
    name: str,
    run: int,
    caller: str,
    on_progress: Callable[[int], None],
) -> None:
    """Returns once a reserved run has ended. Ctrl-C cancels it."""
    rows, moved, threads = control.pending(project_id, name, run), threading.Event(), []

    def work(job: Job) -> None:
        try:
            execute(job, app)
        finally:
            connections.close_all()
            moved.set()

    def dispatch(jobs: QuerySet[Job]) -> None:
        for job in filter(None, map(queue.claim, list(jobs.values_list("id", flat=True)))):
            threads.append(thread := threading.Thread(target=work, args=[job], daemon=True))
            transaction.on_commit(thread.start)

    renewed = time.monotonic()
    try:
        while True:
            samples.advance(app, rows, dispatch)
            on_progress(left := rows.count())
            if not left:
                break
            if time.monotonic() - renewed > RENEW_EVERY_S:
                rows.update(reserved=queue.within(queue.LEASE_S))
                sweep()
                dispatch(queue.ready().filter(turn__in=rows.values("turn")))
                renewed = time.monotonic()
            moved.wait(LOOK_EVERY_S)
            moved.clear()
    except KeyboardInterrupt:
        with suppress(Refused):
            control.cancel(project_id, name, run, caller)
    for thread in filter(threading.Thread.is_alive, threads):
        thread.join()
    cancels.pass_on()
