"""Runs on a live studio, with a model that the tests script."""

import os
import subprocess
from contextlib import ExitStack

import pytest

from tests.evals.making import call, case, ended, question, start
from tests.model_server import ModelServer, Reply
from tests.services import eventually, redis
from tests.studios import MANAGE, Studio

pytestmark = pytest.mark.both_modes


@pytest.fixture(scope="module")
def model():
    with ModelServer() as server:
        yield server


@pytest.fixture(scope="module")
def studio(tmp_path_factory, model):
    """One sample at a time, so that they take the model's replies in order."""
    folder = tmp_path_factory.mktemp("evals")
    env = {"STUDIO_AGENTS": "tests.evals.agents:MARKING", "PYTHONPATH": str(MANAGE.parent)}
    env |= {"MARKS": str(folder), "STUDIO_EVAL_SAMPLES": "1"}
    with ExitStack() as stack:
        env["REDIS_URL"] = stack.enter_context(redis()) if os.environ.get("REDIS_URL") else ""
        running = Studio(folder, **model.environ(**env)).start()
        stack.callback(running.stop)
        if running.is_team:
            worker = stack.enter_context(
                subprocess.Popen(running.command("worker"), env=running.env)
            )
            stack.callback(worker.kill)
        yield running
    assert "Traceback" not in running.log


@pytest.fixture(scope="module")
def admin(studio):
    return studio.project("admin")


def turns_of(admin, run):
    ids = (id for each in run["cases"] for sample in each["samples"] for id in sample["turns"])
    return [call(admin, "GET", f"turns/{id}") for id in ids]


def test_no_write_is_carried_out_and_no_sample_is_listed(studio, model, admin):
    writes = Reply(calls=[("wipe", {}), ("deploy", {})])
    model.queue(Reply(calls=[("hand", {"request": "Ship."})]), writes, "Shipped.", "Done.")
    model.queue(Reply(calls=[("deploy", {})]), "Not allowed.")
    expected = {"must_pause": ["deploy"], "approve": True, "write_results": {"deploy": "as if"}}
    approved = case("approved", question(calls=[("hand",), ("deploy",)], **expected), agent="lead")
    listed = call(admin, "GET", "turns")
    run = ended(admin, start(admin, approved, case("unanswered", question(), agent="hand")))
    assert (run["status"], run["passed"]) == ("finished", 2)
    first, second = turns_of(admin, run)
    results = [(each["result"], each["replayed"]) for each in first["children"][0]["tool_calls"]]
    assert results == [({"status": "ok"}, True), ("as if", True)]
    assert second["tool_calls"][0]["status"] == "rejected"
    assert not [name for name in ("wipe", "deploy") if (studio.folder / name).exists()]
    assert call(admin, "GET", "turns") == listed
    assert call(admin, "GET", "causes")["items"] == []
    again = {"agent": "hand", "message": "Go on.", "thread": second["thread"]}
    assert "sample" in call(admin, "POST", "turns", again, gives=(409, 422))["detail"]


def test_each_sample_has_its_own_thread_state_and_shelf(model, admin):
    def visit_for_real():
        id = call(admin, "POST", "turns", {"agent": "hand", "message": "Visit."})["id"]
        eventually(lambda: call(admin, "GET", f"turns/{id}")["outcome"] == "completed")
        return call(admin, "GET", f"turns/{id}")["tool_calls"][0]["result"]["shelf"]

    model.queue(*[Reply(calls=[("visit", {})]), "Visited."] * 6)
    assert visit_for_real() == 1
    twice = case("twice", question(), question(), agent="hand", state={"visits": 10})
    turns = turns_of(admin, ended(admin, start(admin, twice, repeats=2)))
    seen = [turn["tool_calls"][0]["result"] for turn in turns]
    assert seen == [{"shelf": 1, "state": 11}, {"shelf": 2, "state": 12}] * 2
    threads = [turn["thread"] for turn in turns]
    assert threads[0] == threads[1] != threads[2] == threads[3]
    assert visit_for_real() == 2


def test_a_model_error_scores_its_sample_and_the_run_goes_on(studio, model, admin):
    only = case("only", question(), agent="hand")
    model.queue("Fine.", Reply(status=400), "Fine.")
    ended(admin, start(admin, only, name="errors"))
    path = start(admin, only, name="errors", repeats=2)
    (line,) = ended(admin, f"{path}?against=1")["cases"]
    assert (line["result"], line["changes"]) == ("flaky", ["regressed", "flaky"])
    assert "MODEL_UNAVAILABLE" in line["samples"][0]["failures"][0]["message"]
    newest = call(admin, "GET", "evals/errors/runs?limit=1")
    rest = call(admin, "GET", f"evals/errors/runs?cursor={newest['next']}")
    assert [each["run"] for each in (*newest["items"], *rest["items"])] == [2, 1]
    studio.output("verify")
