"""The A2A server, as the official 1.x client sees it."""

import json

import httpx
import pytest
from a2a.utils import errors

from tests.a2a.callers import Caller, another, answer, message, state
from tests.limits.mutations import nested
from tests.model_server import Reply
from tests.services import eventually

LOOK, DEPLOY = Reply(calls=[("look", {})]), Reply(calls=[("deploy", {})])
APPROVAL = {"call": "1.1", "approved": True, "reason": "Agreed."}


@pytest.fixture
def hand(crew):
    return Caller(crew.operator, "hand")


def last_state(frames):
    return state(frames[-1]["statusUpdate"])


@pytest.mark.both_modes
def test_a_task_is_a_root_turn_and_is_read_back_after_a_restart(crew, hand):
    crew.model.queue(LOOK, "All is well.")
    task = hand.send(message("Look.", {"place": "here"}))
    assert (state(task), answer(task)) == ("completed", "All is well.")
    turn = crew.turn(task)
    assert (turn["thread"], turn["caller"]) == (task["contextId"], "token tests")
    assert turn["input"] == 'Look.\n{"place": "here"}'
    assert len(task["history"]) == 4
    assert len(hand.get(task["id"], history_length=1)["history"]) == 1
    crew.studio.stop()
    crew.studio.start()
    assert hand.get(task["id"]) == task


@pytest.mark.both_modes
def test_a_stream_tells_of_each_step_and_ends_with_the_task(crew, hand):
    crew.model.queue(Reply(calls=[("look", {})], delay=0.2), "All is well.")
    first, *updates, artifact, _ = frames = hand.stream(message("Look."))
    assert (state(first["task"]), last_state(frames)) == ("working", "completed")
    parts = [each["statusUpdate"]["status"]["message"]["parts"][0] for each in updates]
    assert [part.get("text") or part["metadata"]["adk_type"] for part in parts] == [
        "function_call",
        "function_response",
        "All is well.",
    ]
    assert artifact["artifactUpdate"]["artifact"]["parts"] == [{"text": "All is well."}]


@pytest.mark.parametrize(
    ("replies", "expected", "outcome", "code"),
    [
        ([Reply("Half", finish="length")] * 3, "failed", "truncated", "MAX_TOKENS"),
        ([LOOK] * 12, "failed", "budget_exhausted", "STEP_BUDGET"),
        ([Reply("No", finish="content_filter")], "rejected", "blocked", "CONTENT_FILTER"),
        ([Reply(status=400)], "failed", "failed", "MODEL_UNAVAILABLE"),
    ],
)
def test_states_follow_outcomes(crew, hand, replies, expected, outcome, code):
    crew.model.queue(*replies)
    task = hand.send(message("Go."))
    assert state(task) == expected
    assert (task["metadata"]["outcome"], task["metadata"]["error_code"]) == (outcome, code)


@pytest.mark.both_modes
def test_a_context_is_a_thread_that_only_its_caller_reaches(crew, hand):
    crew.model.queue("One.", "Two.", "Three.", "Four.")
    first, second = (hand.send(message("Go.", contextId="mine")) for _ in range(2))
    assert first["contextId"] == second["contextId"] == "mine"
    assert crew.turn(first)["thread"] == crew.turn(second)["thread"]
    other = Caller(crew.other, "hand")
    for context in ("mine", crew.turn(first)["thread"]):
        theirs = other.send(message("Go.", contextId=context))
        assert crew.turn(theirs)["thread"] != crew.turn(first)["thread"]
    assert ["One." in json.dumps(each.body) for each in crew.model.requests] == [0, 1, 0, 0]
    for reach in (other.get, other.cancel, other.subscribe, Caller(crew.operator, "lead").get):
        with pytest.raises(errors.TaskNotFoundError):
            reach(first["id"])
    with pytest.raises(errors.TaskNotFoundError):
        other.send(message(APPROVAL, taskId=first["id"]))

    page = hand.list(context_id="mine", page_size=1)
    rest = hand.list(context_id="mine", page_token=page["nextPageToken"])
    assert [task["id"] for task in page["tasks"] + rest["tasks"]] == [second["id"], first["id"]]
    assert (page["totalSize"], rest.get("nextPageToken")) == (2, None)
    assert "tasks" not in hand.list(context_id="mine", status="TASK_STATE_FAILED")
    assert first["id"] not in json.dumps(other.list())


def test_a_message_that_is_sent_again_starts_nothing(crew, hand):
    crew.model.queue("Once.", "Other.")
    sent = message("Go.")
    assert hand.send(sent) == hand.send(sent)
    assert last_state(hand.stream(sent)) == "completed"
    assert answer(hand.send(sent | {"parts": [{"text": "Something else."}]})) == "Other."


def test_a_turn_outlives_its_client_and_can_be_followed_again(crew, hand):
    crew.model.queue(Reply("Late.", delay=1))
    (first,) = hand.stream(message("Go."), lambda frame: True)
    assert last_state(hand.subscribe(first["task"]["id"])) == "completed"
    with pytest.raises(errors.UnsupportedOperationError, match="has ended"):
        hand.subscribe(first["task"]["id"])


def test_a_cancelled_task_stays_cancelled(crew, hand):
    crew.model.queue(Reply("Never.", delay=30))
    task = hand.send(message("Go."), polling=True)
    asked = crew.model.wait_for(1)
    assert state(hand.cancel(task["id"])) == "canceled"
    assert asked.hung_up.wait(5)
    with pytest.raises(errors.TaskNotCancelableError):
        hand.cancel(task["id"])
    with pytest.raises(errors.UnsupportedOperationError):
        hand.send(message("Go on.", taskId=task["id"]))
    assert state(hand.get(task["id"])) == "canceled"


def test_a_caller_cannot_approve_its_own_write_and_follows_while_another_does(crew, hand):
    crew.model.queue(DEPLOY, "Deployed.")
    task = hand.send(message("Deploy."))
    assert state(task) == "input_required"
    asked = task["status"]["message"]["parts"][1]["data"]["args"]["originalFunctionCall"]
    assert asked == {"id": "1.1", "name": "deploy", "args": {"seconds": 0, "password": ""}}
    with pytest.raises(errors.UnsupportedOperationError, match="may not approve"):
        hand.send(message(APPROVAL, taskId=task["id"]))
    for unclear in ("yes", {"approved": True}, APPROVAL | {"approved": "no"}):
        with pytest.raises(errors.InvalidParamsError, match="decision"):
            hand.send(message(unclear, taskId=task["id"]))
    for astray, cause in ((APPROVAL, "needs the taskId"), ("yes", f"{task['id']} .* waits")):
        with pytest.raises(errors.InvalidParamsError, match=cause):
            hand.send(message(astray, contextId=task["contextId"]))
    assert not crew.ran("deploy")
    frames = hand.subscribe(task["id"], lambda frame: "task" in frame and crew.decide())
    assert (last_state(frames), crew.ran("deploy")) == ("completed", 1)


def test_a_caller_may_reject_its_own_write(crew, hand):
    crew.model.queue(DEPLOY, "Not deployed.")
    task = hand.send(message("Deploy."))
    done = hand.send(message(APPROVAL | {"approved": False}, taskId=task["id"]))
    assert (state(done), crew.ran("deploy")) == ("completed", 0)
    assert crew.turn(task)["tool_calls"][0]["status"] == "rejected"


@pytest.mark.both_modes
def test_a_trusted_callers_approval_counts_once_and_for_one_call(crew):
    lead = Caller(another(crew.operator, "trusted", "--approves-own"), "lead")
    crew.model.queue(Reply(calls=[("hand", {"request": "Deploy twice."})]), DEPLOY, DEPLOY)
    task = lead.send(message("Deploy."))
    reply = message(APPROVAL | {"call": "1.1/1.1"}, taskId=task["id"])
    assert last_state(lead.stream(reply)) == "input_required"
    again = lead.send(reply)
    assert (state(again), crew.ran("deploy")) == ("input_required", 1)
    decided = again["history"][-1]["parts"][0]["data"]["response"]["payload"]
    assert (decided["by"], decided["reason"]) == ("token trusted", "Agreed.")
    lead.cancel(task["id"])


def test_callers_are_admitted_as_on_other_routes(crew, hand):
    card = f"{hand.url}/.well-known/agent-card.json"
    viewer = Caller(another(crew.operator, "onlooker", role="viewer"), "hand")
    assert httpx.get(card, trust_env=False, timeout=30).status_code == 401
    assert (
        httpx.get(card, headers=viewer.headers, trust_env=False, timeout=30).json()["url"]
        == hand.url
    )
    assert hand.post(headers={"Authorization": "Bearer wrong"}).status_code == 401
    assert viewer.post().status_code == 403
    assert Caller(crew.operator, "nobody").post().status_code == 404
    assert hand.post(content=b" " * 3_000_000).status_code == 413


@pytest.mark.both_modes
@pytest.mark.parametrize(
    ("method", "params", "code"),
    [
        ("SendMessage", {"message": message(" ")}, -32602),
        ("SendMessage", {"message": message("\ud800")}, -32602),
        ("SendMessage", {"message": message("Go.", contextId="a\0b")}, -32602),
        ("SendMessage", {"message": message() | {"parts": [{"raw": "AAAA"}]}}, -32005),
        ("SendMessage", {"message": message() | {"parts": [{"data": float("nan")}]}}, -32602),
        ("SendMessage", {"message": message() | {"parts": [{"data": {"a": [1e999]}}]}}, -32602),
        ("GetTask", {"id": "a\0b"}, -32001),
        ("ListTasks", {"pageToken": "nonsense"}, -32602),
        ("GetTaskPushNotificationConfig", {"taskId": "a", "id": "b"}, -32003),
    ],
)
def test_bad_calls_get_the_protocols_errors(crew, hand, method, params, code):
    call = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    assert hand.post(content=json.dumps(call)).json()["error"]["code"] == code
    assert "Traceback" not in crew.studio.log


def test_an_id_that_cannot_be_repeated_is_refused(hand):
    call = {"jsonrpc": "2.0", "id": "\ud800", "method": "GetTask", "params": {"id": "a"}}
    assert hand.post(content=json.dumps(call)).json()["error"]["code"] == -32600


def test_a_revoked_tokens_stream_ends_and_its_turn_goes_on(crew):
    hand = Caller(another(crew.operator, "short-lived"), "hand")
    crew.model.queue(DEPLOY, "Deployed.")
    task = hand.send(message("Deploy."))
    revoke = "Token.objects.filter(name='short-lived').delete()"
    with pytest.raises(errors.InvalidRequestError, match="no longer valid"):
        hand.subscribe(task["id"], lambda frame: crew.studio.output("shell", "-c", revoke))
    crew.decide()
    eventually(lambda: crew.turn(task)["outcome"] == "completed")


def test_a_number_too_large_for_its_field_is_the_callers_fault_in_0_3(hand):
    call = {"jsonrpc": "2.0", "id": 1, "method": "tasks/get"}
    call["params"] = {"id": "a", "historyLength": 2**40}
    answer = hand.post(content=json.dumps(call), headers={"A2A-Version": "0.3"}).json()
    assert answer["error"]["code"] == -32602
    assert "out of range" in answer["error"]["message"]


@pytest.mark.parametrize("method", ["message/send", "message/stream"])
@pytest.mark.parametrize("value", [nested(85), 10**400], ids=["deep", "huge"])
def test_so_is_any_other_value_that_the_sdk_cannot_translate(hand, method, value):
    asked = {"messageId": "m", "role": "user", "parts": [{"kind": "data", "data": {"a": value}}]}
    call = {"jsonrpc": "2.0", "id": 1, "method": method, "params": {"message": asked}}
    answer = hand.post(content=json.dumps(call), headers={"A2A-Version": "0.3"}).text
    assert json.loads(answer.removeprefix("data:"))["error"]["code"] == -32602
