"""Fills a project by running the reference agents on their scripted model."""

from studio.accounts.models import Project
from turns.examples.ops import APP
from turns.examples.ops.demo import DEMO
from turns.jobs import control
from turns.jobs.evals import control as evals
from turns.jobs.foreground import run_here, see_through
from turns.jobs.setup import configured_app, configured_chain
from turns.models import Job, Turn
from turns.review import approvals
from turns.runner.chain import ModelChain
from turns.runner.endings import Misconfigured
from turns.store.evals import sets

CALLER = "demo"


def run_demo(project: Project) -> None:
    assert APP.script
    chain, thread = ModelChain([APP.script]), ""
    for turn in DEMO:
        what = turn.agent, turn.message, thread if turn.continues else "", turn.steps
        id = run_here(APP, chain, project, CALLER, *what)
        thread = Turn.objects.get(id=id).thread_id or ""
        if turn.then == "cancel":
            control.cancel(project.id, id, CALLER)
        elif turn.then:
            for each in approvals.pending(project.id, id):
                verdict = CALLER, turn.then == "approve", turn.reason
                approvals.decide(APP, project.id, id, each.call, *verdict)
            see_through(Job.objects.get(turn=id), APP, chain)


def queue_demo_evals(project: Project) -> None:
    """Workers use the configured agents and model, so a run is queued only if those are the demo's.

    It could otherwise only fail, or spend a provider's tokens unasked.
    """
    for name, shipped in evals.shipped(APP).items():
        sets.take_in(project.id, CALLER, shipped)
        if _is_configured():
            run = evals.start(APP, project.id, CALLER, name, reserved=True)
            # Released, and not begun here: the workers' next round finds it.
            evals.pending(project.id, name, run).update(reserved=None)


def _is_configured() -> bool:
    try:
        return configured_app() is APP and configured_chain(APP).models == [APP.script]
    except Misconfigured:
        return False
