"""A live studio that calls a real ADK agent, and itself."""

import asyncio
import json
import threading

import pytest
from google.adk.a2a.utils.agent_to_a2a import to_a2a
from google.adk.tools import FunctionTool

from tests.a2a.callers import Caller, another, answer, message
from tests.a2a.remotes import served
from tests.client.adk_agents import agent, calls, says
from tests.model_server import Reply
from tests.services import eventually

pytestmark = pytest.mark.filterwarnings("ignore:.*EXPERIMENTAL")

refunds, stopped = [], threading.Event()


def find(order: int) -> dict:
    if not order:
        raise ValueError("no such order")
    return {"total": 40}


def refund(order: int) -> dict:
    refunds.append(order)
    return {"refunded": True}


async def dawdle() -> None:
    try:
        await asyncio.sleep(60)
    finally:
        stopped.set()


def register(admin, name, url, **more):
    response = admin.request("POST", "remote-agents", json={"name": name, "url": url, **more})
    assert response.status_code == 201, response.text


@pytest.fixture(scope="module")
def admin(running_crew):
    return another(running_crew.operator, "admin-a", role="admin")


@pytest.fixture(scope="module")
def script(admin):
    tools = [find, dawdle, FunctionTool(refund, require_confirmation=True)]
    clerk = agent("clerk", tools=tools)
    with served(lambda port: to_a2a(clerk, port=port)) as url:
        register(admin, "shop", f"{url}/.well-known/agent-card.json")
        yield clerk.model.script


def statuses(turn):
    return [(call["name"], call["status"]) for call in turn["tool_calls"]]


def test_an_adk_agent_runs_from_the_command_line(crew, script):
    script += [calls("find", order=7), says("It came to 40.")]
    printed = crew.studio.output("run", "shop", "Go.", "--json", "--project", crew.operator.name)
    turn = json.loads(printed)
    assert (turn["agent"], turn["output"], len(turn["steps"])) == ("shop", "It came to 40.", 2)
    (call,) = turn["tool_calls"]
    assert (call["arguments"], call["result"]) == ({"order": 7}, {"total": 40})


@pytest.mark.parametrize(("approved", "status"), [(True, "ok"), (False, "rejected")])
def test_an_adk_agent_is_a_child_turn_whose_write_is_decided_here(crew, script, approved, status):
    refunds.clear()
    script += [calls("refund", order=7), says("Dealt with.")]
    crew.model.queue(Reply(calls=[("shop", {"request": "Refund order 7."})]), "Done.")
    started = crew.start(agent="buyer")
    assert crew.until(started)["outcome"] == "waiting"
    (asked,) = crew.operator.request("GET", "approvals").json()["items"]
    assert (asked["agent"], asked["tool"], asked["arguments"]) == ("shop", "refund", {"order": 7})
    assert crew.decide(by=crew.operator).status_code == 403
    assert crew.decide(approved).status_code == 204
    turn = crew.until(started)
    (child,) = turn["children"]
    assert (turn["output"], child["output"]) == ("Done.", "Dealt with.")
    assert (statuses(child), refunds) == ([("refund", status)], [7] * approved)


@pytest.mark.both_modes
def test_its_work_is_on_record_as_it_happens_and_a_cancel_stops_it(crew, script):
    script += [calls("dawdle")]
    started = crew.start(agent="shop")
    eventually(lambda: statuses(crew.turn(started)) == [("dawdle", "pending")])
    assert crew.operator.request("POST", f"turns/{started['id']}/cancel").status_code == 204
    assert stopped.wait(15)


def test_an_adk_agent_whose_tool_raises_fails_the_turn(crew, script):
    script += [calls("find", order=0)]
    turn = crew.until(crew.start(agent="shop"))
    assert (turn["outcome"], turn["error_message"]) == ("failed", "no such order")
    assert turn["error_code"] == turn["tool_calls"][0]["error_code"] == "ValueError"


def test_one_studio_calls_another(crew, admin):
    hand = Caller(another(crew.operator, "trusted", "--approves-own"), "hand")
    register(admin, "far", hand.url, token=hand.headers["Authorization"].split()[1])
    far = Caller(crew.operator, "far")
    crew.model.queue(Reply(calls=[("deploy", {})]), "Deployed.", *[Reply("A", finish="length")] * 3)
    task = far.send(message("Deploy."))
    decision = {"call": "1.1", "approved": True, "reason": "Agreed."}
    assert crew.other.request("POST", f"turns/{task['id']}/decisions", json=decision).is_success
    turn = crew.until(task)
    assert (statuses(turn), crew.ran("deploy")) == ([("deploy", "ok")], 1)
    assert (len(turn["steps"]), turn["input_tokens"]) == (2, 20)
    assert answer(far.get(task["id"])) == "Deployed."
    cut = far.send(message("Go on."))["metadata"]
    assert (cut["outcome"], cut["error_code"]) == ("truncated", "MAX_TOKENS")
