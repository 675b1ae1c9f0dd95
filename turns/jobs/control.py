"""Starts and cancels turns."""

import json
import secrets

import msgspec
from django.db.models import QuerySet
from django.utils.crypto import salted_hmac
from msgspec.structs import replace

from studio.accounts.models import Project
from turns.formats import runs
from turns.jobs import ledger, queue
from turns.jobs.remotes.registry import with_remotes
from turns.jobs.vault import locked
from turns.models import Job, Thread, ThreadWork
from turns.record.acts import Did
from turns.runner.agents import App, Budget, Remote, Workflow, portable
from turns.runner.chain import Clock
from turns.runner.endings import Misconfigured, Refused
from turns.runner.exchange import Exchange
from turns.runner.scribe import Scribe
from turns.runner.tools import Ambient
from turns.runner.values import well_formed
from turns.runner.work import Past
from turns.store import aliases, seals
from turns.store.audit import acts
from turns.store.sql import bulk

MAX_STEPS = 1000


def start(
    app: App,
    project: Project,
    caller: str,
    agent: str,
    message: str,
    thread: str = "",
    steps: int | None = None,
    *,
    claimed: bool = False,
    invocation: str = "",
) -> Job:
    """Records the request and queues its turn. `caller` must come from authentication.

    A `claimed` job is left for this process to run, if its thread is free.
    """
    try:
        found = with_remotes(app, project.id).agent(agent)
    except Misconfigured as error:
        raise Refused(str(error)) from None
    if not message.strip():
        raise Refused("the message is empty")
    budget = with_steps(found.budget, steps)
    if steps and isinstance(found, Workflow):
        raise Refused(f"{agent} is a workflow, whose stages have their own budgets of steps")
    if steps and isinstance(found, Remote):
        raise Refused(f"{agent} is a remote agent, whose steps the studio cannot limit")
    ambient, message = Ambient(project.name, caller), well_formed(message)
    scribe = Scribe.beginning(agent, ambient, message, budget, app.policies, Clock())
    scribe.work.root.exchange = Exchange() if isinstance(found, Remote) else None
    with seals.writing(project.id):
        work = thread_work(project, thread) if thread else new_thread(project, app, caller, Past())
        job = new_job(work, scribe, caller, invocation)
        acts.record(project.id, caller, Did.STARTED, job.turn, agent=agent)
        if claimed:
            return queue.claim(job.id) or job
        queue.announce(queue.ready().filter(id=job.id))
    return job


def start_once(
    app: App,
    project: Project,
    caller: str,
    key: str,
    agent: str,
    message: str,
    thread: str,
    steps: int | None,
) -> str:
    """Returns the turn's id. The same request with the same key gets the turn that it began."""
    asked = agent, message, thread, steps
    if not key:
        return start(app, project, caller, *asked).turn
    sent = json.dumps([project.id, caller, key, *asked])
    invocation = salted_hmac("turn-studio start", sent, algorithm="sha256").hexdigest()[:32]
    with seals.writing(project.id):
        begun = aliases.named_by(project.id, [f"{runs.FORMAT} {invocation}"])
        return (
            min(begun, default="")
            or start(app, project, caller, *asked, invocation=invocation).turn
        )


def with_steps(budget: Budget, steps: int | None) -> Budget:
    if steps is not None and not 1 <= steps <= MAX_STEPS:
        raise Refused(f"steps must be from 1 to {MAX_STEPS:,}")
    return replace(budget, steps=steps or budget.steps)


def new_job(thread: ThreadWork, scribe: Scribe, caller: str, invocation: str = "") -> Job:
    """Stores a turn's beginning and its job. Call it inside the project's write lock."""
    batch, agent = scribe.take(), portable(scribe.work.root.agent)
    invocation = invocation or secrets.token_hex(16)
    job = Job(project=thread.project, thread=thread, agent=agent, invocation=invocation)
    job.turn = ledger.add_entry(job, batch, caller)
    job.work, job.due = locked(batch.work), queue.within(queue.RESEND_S)
    job.save()
    return job


def cancel(project_id: int, turn_id: str, by: str) -> None:
    with ledger.unsettled(project_id, turn_id) as job:
        ledger.end(job, lambda scribe: scribe.cancel(by), by)


def continuable(thread: Thread) -> QuerySet[ThreadWork]:
    named = {"app": thread.app or "", "user": thread.user or "", "session": thread.session or ""}
    return ThreadWork.objects.filter(project=thread.project_id, is_sample=False, **named)


def thread_work(project: Project, thread_id: str) -> ThreadWork:
    thread = Thread.objects.filter(
        project=project, id=bulk.column_text(well_formed(thread_id))
    ).first()
    if not (found := thread and continuable(thread).first()):
        raise Refused(
            "this project has no thread with that id that was started here, samples apart"
        )
    return found


def new_thread(
    project: Project, app: App, caller: str, given: Past, *, is_sample: bool = False
) -> ThreadWork:
    past = locked(msgspec.json.encode(given))
    return ThreadWork.objects.create(
        session=secrets.token_hex(16),
        project=project,
        app=app.name,
        user=caller,
        past=past,
        is_sample=is_sample,
    )
