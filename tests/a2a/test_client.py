"""Remote agents that are plain, slow, broken or gone."""

import time
from threading import Event

import pytest
from django.db import connections

from tests.a2a.remotes import chunk, said, status, task
from tests.records import answered, send, turns_of
from tests.runs import Queued, calls, says
from turns.jobs import control, queue
from turns.jobs.execute import execute
from turns.jobs.foreground import run_here, see_through
from turns.jobs.forks.edits import Edits
from turns.jobs.forks.plan import plan
from turns.jobs.forks.start import start
from turns.jobs.leases import LOOK_EVERY_S
from turns.jobs.remotes import cancels, connection, conversation, registry
from turns.jobs.sweep import sweep
from turns.models import Act, Job, RemoteCancel, Turn
from turns.review import approvals
from turns.runner.agents import Agent, App, Remote
from turns.runner.chain import ModelChain
from turns.store import seals
from turns.store.export import export

pytestmark = pytest.mark.django_db(transaction=True)

APP = App("tests", [Agent("lead", "", children=[Remote("shop")])])
TOKEN = "the-shops-own-token"


@pytest.fixture(autouse=True)
def registered(project, shop):
    registry.register(APP, project.id, "admin-a", "shop", shop.url, TOKEN)


def run(project, **options):
    id = run_here(APP, None, project, "tester", "shop", "Go.", **options)
    return next(turn for turn in turns_of(project) if turn["id"] == id)


def decide(project, approved, reason):
    (asked,) = approvals.pending(project.id)
    approvals.decide(APP, project.id, asked.turn, asked.call, "operator-a", approved, reason)
    see_through(Job.objects.get(), APP, None)
    cancels.pass_on()
    return turns_of(project)[-1]


def meanwhile(change):
    """Makes a change in the middle of an answer, and gives the worker time to notice it."""

    def pause():
        change()
        connections.close_all()
        time.sleep(2 * LOOK_EVERY_S)

    return pause


def test_chunks_are_joined_before_masking_and_a_thread_keeps_its_context(project, shop):
    chunks = [chunk(f"{TOKEN} and sk-proj-abcdefghij"), chunk("klmnopqrstuvwxyz0123456789", True)]
    shop.queue([task(), status("working", said("Looking.")), *chunks, status("completed")])
    first = run(project)
    assert (first["outcome"], first["steps"]) == ("completed", [])
    record = b"".join(export(Turn.objects.filter(is_root=True))).decode()
    assert "Looking." in record and " and " in first["output"]
    assert not any(secret in record for secret in (TOKEN, "abcdefghij", "klmnop"))
    shop.queue([said("Again.")])
    assert run(project, thread=first["thread"])["output"] == "Again."
    assert [call["params"]["message"].get("contextId") for call in shop.calls] == [None, "c1"]
    assert set(shop.tokens) == {f"Bearer {TOKEN}"}


def test_an_agent_that_cannot_stream_is_polled(project, shop):
    shop.card["capabilities"] = {}
    registry.register(APP, project.id, "admin-a", "shop", shop.url)
    shop.queue(task(), task(), task("completed", artifacts=[chunk("Done.")["artifact"]]))
    assert run(project)["output"] == "Done."
    assert shop.methods == ["message/send", "tasks/get", "tasks/get"]
    assert shop.tokens[-1] is None, "the earlier token went with the earlier registration"


def test_a_stream_that_breaks_is_taken_up_again_with_nothing_told_twice(project, shop):
    so_far = task(history=[said("One.")])
    rest = [so_far, status("completed", said("Two.", "m2"))]
    shop.queue([task(), status("working", said("One."))], 503, so_far, rest)
    assert run(project)["output"] == "Two."
    assert shop.methods == ["message/stream", "tasks/get", "tasks/get", "tasks/resubscribe"]
    assert b"".join(export(Turn.objects.filter(is_root=True))).count(b"One.") == 1


@pytest.mark.parametrize(
    ("answer", "outcome", "code"),
    [
        ([task(), status("failed", said("No stock."))], "failed", "REMOTE_FAILED"),
        ([task(), status("failed", metadata={"adk_error_code": "SAFETY"})], "blocked", "SAFETY"),
        ([task("rejected")], "blocked", "REMOTE_REJECTED"),
        ([task("canceled")], "cancelled", "REMOTE_CANCELED"),
        ([task("auth-required")], "failed", "REMOTE_AUTH_REQUIRED"),
        ([task(), task("completed", id="t2")], "failed", "REMOTE_INVALID"),
        ([], "failed", "REMOTE_INVALID"),
        ([said("x" * 20_000)], "failed", "REMOTE_INVALID"),
        (b"<p>private</p>", "failed", "REMOTE_INVALID"),
        (401, "failed", "REMOTE_REFUSED"),
        (307, "failed", "REMOTE_REFUSED"),
        (503, "failed", "REMOTE_UNAVAILABLE"),
    ],
)
def test_a_turn_ends_as_its_task_did(project, shop, monkeypatch, answer, outcome, code):
    monkeypatch.setattr(connection, "MAX_ANSWER_BYTES", 10_000)
    shop.queue(answer)
    turn = run(project)
    assert (turn["outcome"], turn["error_code"]) == (outcome, code)
    assert shop.methods.count("message/stream") == 1
    assert "private" not in turn["error_message"]


def test_a_silent_agent_fails_the_turn_and_its_task_is_cancelled(project, shop, settings):
    settings.SILENCE_S = 0.5
    assert run(project)["error_code"] == "REMOTE_SILENT"
    assert shop.methods[-1] == "tasks/cancel"
    assert RemoteCancel.objects.filter(is_done=True).update(due=queue.within(-1)) == 1
    cancels.pass_on()
    assert (RemoteCancel.objects.count(), shop.methods.count("tasks/cancel")) == (0, 1)


def test_an_agent_that_goes_away_fails_the_turn_and_is_told_later(project, shop, monkeypatch):
    monkeypatch.setattr(conversation, "PATIENCE_S", 0.2)
    shop.queue([task(), shop.close])
    assert run(project)["error_code"] == "REMOTE_UNAVAILABLE"
    owed = RemoteCancel.objects.get()
    assert (owed.task, owed.attempts, owed.is_done) == ("t1", 1, False)


def test_a_question_in_words_waits_for_a_person(project, shop):
    asking = [task(), status("input-required", said("Which order?"))]
    shop.queue(asking, [status("completed", said("Found.", "m2"))], asking)
    assert run(project)["outcome"] == "waiting"
    assert approvals.pending(project.id)[0].arguments == {"question": "Which order?"}
    assert decide(project, True, "Order 7.")["output"] == "Found."
    reply = shop.calls[-1]["params"]["message"]
    assert (reply["taskId"], reply["parts"][0]["text"]) == ("t1", "Order 7.")
    run(project)
    assert decide(project, False, "None.")["outcome"] == "cancelled"
    assert shop.methods[-1] == "tasks/cancel"


def test_nothing_that_it_sends_reaches_another_turn(project, shop):
    send(project, answered("Imported."))
    (before,) = turns_of(project)
    marks = {"adk_invocation_id": before["invocation"], "adk_session_id": before["session"]}
    marks |= {"adk_author": "lead", "adk_app_name": before["app"], "adk_user_id": before["user"]}
    frames = [status("working", said("Mine."), metadata=marks), status("completed", metadata=marks)]
    shop.queue([task(), *frames])
    model = ModelChain([Queued(lead=[calls(("shop", {"request": "Go."})), says("Done.")])])
    run_here(APP, model, project, "tester", "lead", "Go.")
    after, lead = turns_of(project)
    assert after == before
    assert [(each["agent"], each["output"]) for each in lead["children"]] == [("shop", "Mine.")]
    assert len(lead["steps"]) == 2


@pytest.mark.both_modes
@pytest.mark.parametrize("is_named", [True, False])
def test_a_lost_workers_message_is_not_sent_again(project, shop, is_named, monkeypatch):
    monkeypatch.setattr("turns.jobs.leases.claims", list)  # the sweep is another process's
    job, recorded = control.start(APP, project, "tester", "shop", "Go.", claimed=True), Event()
    seals.committed.connect(note := lambda **_: recorded.set())

    def lose_the_worker():
        assert not is_named or recorded.wait(10)
        Job.objects.update(due=queue.within(-1))
        sweep()

    later = status("working", said("Still here."))
    shop.queue([*[task()] * is_named, meanwhile(lose_the_worker), later], task("completed"))
    execute(job, APP)
    seals.committed.disconnect(note)
    see_through(job, APP, None)
    (turn,) = turns_of(project)
    assert turn["error_code"] == (None if is_named else "WORKER_LOST")
    assert shop.methods.count("message/stream") == 1


@pytest.mark.both_modes
def test_a_cancel_that_comes_before_the_task_is_named_is_still_passed_on(project, shop):
    job = control.start(APP, project, "tester", "shop", "Go.", claimed=True)
    shop.queue([meanwhile(lambda: control.cancel(project.id, job.turn, "tester")), task()])
    execute(job, APP)
    cancels.pass_on()
    cancels.pass_on()
    # In between, the worker may follow the task until it sees that the turn has ended.
    assert (shop.methods.count("message/stream"), shop.methods.count("tasks/cancel")) == (1, 1)
    assert Act.objects.get(action="passed on cancel").record.detail["status"] == "cancelled"


def test_no_write_is_approved_while_writes_are_off(project, shop, settings):
    settings.AGENT_WRITES = False
    held = {"originalFunctionCall": {"id": "call", "name": "refund", "args": {}}}
    data = {"id": "asks", "name": "adk_request_confirmation", "args": held}
    part = {"kind": "data", "data": data, "metadata": {"adk_type": "function_call"}}
    told = (("working", "m1"), ("input-required", "m2"))
    asking = [status(state, said("", id) | {"parts": [part]}) for state, id in told]
    shop.queue([task(), *asking], [status("completed")])
    assert run(project)["outcome"] == "completed"
    (reply,) = shop.calls[-1]["params"]["message"]["parts"]
    assert reply["data"]["response"] == {"confirmed": False}


def test_a_fork_never_calls_it(project, shop):
    shop.queue([said("Ordered.")])
    asks = [calls(("shop", {"request": request})) for request in ("One.", "Two.")]
    model = ModelChain([Queued(lead=[asks[0], says("Done."), asks[1]])])
    original = Turn.objects.get(id=run_here(APP, model, project, "tester", "lead", "Go."))
    fork = start(APP, plan(APP, original, 1), Edits(), "tester")
    see_through(fork, APP, model)
    assert (Turn.objects.get(id=fork.turn).outcome, len(shop.calls)) == ("waiting", 1)
