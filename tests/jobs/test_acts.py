"""What running a turn puts on the audit trail."""

import pytest

from tests.runs import Queued, calls, says
from turns.jobs import control, queue
from turns.jobs.execute import execute
from turns.jobs.foreground import run_here
from turns.jobs.sink import JobSink
from turns.models import Act, Job
from turns.review import approvals, waiting
from turns.runner.agents import Agent, App
from turns.runner.chain import ModelChain
from turns.runner.tools import guarded, tool

pytestmark = pytest.mark.django_db(transaction=True)


def look() -> str:
    return "seen"


def deploy() -> str:
    return "deployed"


APP = App("tests", [Agent("a", "", tools=[tool(look), guarded(deploy)])])


def chain(*replies):
    return ModelChain([Queued(a=list(replies))])


def trail(turn_id):
    found = (row.record for row in Act.objects.filter(root=turn_id).order_by("number"))
    return [(act.actor, act.action, act.detail, act.text) for act in found]


def test_each_act_is_on_record_once_with_its_actor(project, monkeypatch):
    id = run_here(APP, chain(calls("look", "deploy", "deploy")), project, "asker", "a", "Go.")
    assert waiting.count_calls(project.id) == 2
    approvals.decide(APP, project.id, id, "1.2", "operator-a", True, "Agreed.")
    assert waiting.count_calls(project.id) == 1
    approvals.decide(APP, project.id, id, "1.3", "operator-b", False, "Once is enough.")
    commit = JobSink._commit
    monkeypatch.setattr(JobSink, "_commit", lambda *given: [commit(*given), commit(*given)])
    execute(queue.claim(Job.objects.get(turn=id).id), APP, chain(calls("deploy")))
    control.cancel(project.id, id, "operator-b")
    people = {"approver": "operator-a", "caller": "asker"}
    assert trail(id) == [
        ("asker", "started", {"agent": "a"}, ""),
        ("operator-a", "approved", {"tool": "deploy", "call": "1.2"}, "Agreed."),
        ("operator-b", "rejected", {"tool": "deploy", "call": "1.3"}, "Once is enough."),
        ("agent a", "wrote", {"tool": "deploy", "call": "1.2", "status": "ok", **people}, ""),
        ("operator-b", "cancelled", {}, ""),
    ]


def test_a_write_that_is_cancelled_under_way_is_on_record_as_unknown(project):
    def slow() -> None:
        control.cancel(project.id, id, "operator-a")

    app = App("tests", [Agent("a", "", tools=[guarded(slow)])])
    id = run_here(app, chain(calls("slow")), project, "asker", "a", "Go.")
    approvals.decide(app, project.id, id, "1.1", "operator-a", True, "Agreed.")
    execute(queue.claim(Job.objects.get(turn=id).id), app, chain(says("Done.")))
    assert [(action, detail.get("status")) for _, action, detail, _ in trail(id)[2:]] == [
        ("wrote", "unknown"),
        ("cancelled", None),
    ]
