"""Claims, leases, and what keeps a turn that ran here apart from anything that is sent."""

import json
from contextlib import closing

import pytest

from tests.privacy import scanning
from tests.proof.checks import alarm
from tests.records import new_project, send, turns_of, without_minted_ids
from tests.runs import Queued, calls, says
from turns.jobs import control, queue
from turns.jobs.execute import execute
from turns.jobs.foreground import run_here
from turns.jobs.sink import ClaimLost, JobSink
from turns.jobs.sweep import sweep
from turns.models import Job, Turn
from turns.review import approvals
from turns.runner.agents import Agent, App, Workflow
from turns.runner.chain import ModelChain
from turns.runner.endings import Refused
from turns.runner.policy import Policy
from turns.runner.tools import Context, guarded, tool
from turns.store.commits.silence import record_silences
from turns.store.erasure import erasing, plans
from turns.store.export import export
from turns.store.rebuild import rebuild

pytestmark = [pytest.mark.both_modes, pytest.mark.django_db(transaction=True)]


def draw(context: Context) -> str:
    context.artifacts["chart.png"] = b"\x89PNG\0"
    context.shelf.add("drawn", {"password": "hunter2hunter2"})
    return "x" * 1000 + str(context.shelf.read("drawn"))


APP = App("tests", [Agent("a", "", tools=[tool(draw)])])


def start(project, **options):
    return control.start(APP, project, "tester", "a", "Go.", **options)


def chain(*replies):
    return ModelChain([Queued(a=list(replies))])


def expire():
    Job.objects.update(due=queue.within(-1))
    sweep()


def test_a_second_delivery_gets_nothing_and_a_worker_that_lost_its_lease_writes_nothing(project):
    job = start(project)
    first = queue.claim(job.id)
    assert queue.claim(job.id) is None
    expire()
    second = queue.claim(job.id)
    execute(first, APP, chain(says("Stale.")))
    execute(second, APP, chain(says("Fresh.")))
    assert [step["text"] for step in turns_of(project)[0]["steps"]] == ["Fresh."]
    assert not Job.objects.exists()


def test_a_turn_that_keeps_losing_workers_fails(project):
    job = start(project)
    while queue.claim(job.id):
        expire()
    assert turns_of(project)[0]["error_code"] == "WORKER_LOST"


def test_a_fault_in_a_policy_fails_the_turn(project):
    class Faulty(Policy):
        def before_model(self, request, scene):
            raise KeyError

    execute(start(project, claimed=True), App("tests", APP.agents, [Faulty()]), chain())
    assert turns_of(project)[0]["error_code"] == "RUNNER_ERROR"


def test_a_worker_with_another_key_says_so(project, settings):
    job = start(project, claimed=True)
    settings.SECRET_KEY = "another"
    execute(job, APP, chain())
    assert "STUDIO_SECRET_KEY" in turns_of(project)[0]["error_message"]


def test_a_queued_turn_does_not_go_silent(project, settings):
    settings.SILENCE_S = 0
    start(project)
    record_silences()
    assert turns_of(project)[0]["outcome"] == "running"


def test_an_export_is_an_equal_copy_and_cannot_alter_the_turn(project):
    id = run_here(APP, chain(calls("draw"), says("Drawn.")), project, "tester", "a", "Go.")
    before = turns_of(project)
    assert before[0]["tool_calls"][0]["result"].endswith("[masked]'}]")
    lines = b"".join(export(Turn.objects.filter(id=id)))
    send(elsewhere := new_project(), lines)
    assert without_minted_ids(turns_of(elsewhere)) == without_minted_ids(before)
    assert send(project, lines).counts["new"] == 0
    send(project, lines.replace(b"Drawn.", b"Forged."))
    user = {"author": "user", "content": {"parts": [{"text": "Forged."}]}}
    send(project, json.dumps([user | {"invocationId": before[0]["invocation"]}]).encode())
    list(rebuild(project.id))
    assert [turn for turn in turns_of(project) if turn["id"] == id] == before


def test_a_workflow_takes_no_budget_of_steps_and_records_none(project):
    app = App("tests", [Workflow("flow", APP.agents)])
    with pytest.raises(Refused, match="is a workflow"):
        control.start(app, project, "tester", "flow", "Go.", steps=1)
    control.start(app, project, "tester", "flow", "Go.")
    assert "steps" not in turns_of(project)[0]["budget"]


def test_a_write_that_was_never_approved_reads_as_not_run(project):
    app = App("tests", [Agent("a", "", tools=[guarded(draw)])])
    id = run_here(app, chain(calls("draw")), project, "tester", "a", "Go.")
    with pytest.raises(Refused, match="give a reason"):
        approvals.decide(app, project.id, id, "1.1", "tester", True, "\u200b")
    control.cancel(project.id, id, "tester")
    (call,) = turns_of(project)[0]["tool_calls"]
    assert (call["error_code"], call["started"]) == ("NOT_RUN", None)


def test_a_worker_whose_turn_is_erased_under_it_brings_nothing_back(project):
    job = start(project, claimed=True)
    with closing(JobSink(job)) as sink:
        sink.add("notes", "A quokka.")
        erasing.erase(plans.plan(project.id, user="tester"), "admin-a")
        with pytest.raises(ClaimLost):
            sink.add("notes", "A wombat.")
    execute(job, APP, chain(says("A wombat.")))
    assert not scanning.found({"quokka", "wombat"}, scanning.in_tables())
    assert not turns_of(project) and alarm(project) is None
