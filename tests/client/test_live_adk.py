"""Real ADK with the plugin, against a live studio."""

import pytest
from google.adk.tools import FunctionTool
from google.adk.tools.agent_tool import AgentTool
from google.adk.workflow import Workflow
from google.genai import types
from playwright.sync_api import expect

from tests.client.adk_agents import Chat, agent, calls, says, streams
from tests.client.programs import Gate, finish, in_background
from tests.client.watching import calls_of, expect_state, only_turn, open_running_turn, settings
from turn_studio_client import Sender
from turn_studio_client.adk import StudioPlugin

IS_DRAWN_AT_ONE_SEAL = """() => new Set(
    [...document.querySelectorAll("[data-live]")].map((part) => part.dataset.cursor)).size === 1"""


@pytest.fixture
def outbox(sender):
    outbox = Sender(**settings(sender))
    yield outbox
    assert outbox.flush(10)
    assert outbox.drops.total == 0


@pytest.fixture
def plugin(outbox):
    return StudioPlugin(sender=outbox)


def look_up():
    return {"where": "Leeds"}


def outline(turn):
    children = sorted(outline(child) for child in turn["children"])
    return turn["agent"], turn["outcome"], turn["output"], len(turn["steps"]), children


def test_a_turn_runs_and_streams_on_the_page_then_completes(page, sender, plugin):
    first, second = Gate(), Gate()
    script = [first, streams("It is "), streams("in Leeds"), second, says("It is in Leeds.")]
    page.goto(sender.home_page)
    with in_background(Chat(agent("clerk", *script), plugin).ask(), first, second):
        open_running_turn(page)
        # A redraw that is still to come would hide the text until the next chunk.
        expect(page.locator("#asking")).to_contain_text("waiting for")
        page.wait_for_function(IS_DRAWN_AT_ONE_SEAL)
        first.set()
        # The studio holds back the last word, which could be the start of a secret.
        expect(page.locator("#streaming")).to_contain_text("It is in")
    expect_state(page, "completed")
    expect(page.locator("#streaming")).to_be_hidden()
    assert outline(only_turn(sender)) == ("clerk", "completed", "It is in Leeds.", 1, [])


def test_a_raising_tool_fails_the_running_turn(page, sender, plugin):
    gate = Gate()

    async def broken():
        await gate.passed()
        raise KeyError("no such order")

    page.goto(sender.home_page)
    chat = Chat(agent("clerk", calls("broken"), tools=[broken]), plugin)
    with in_background(chat.ask(), gate) as run:
        open_running_turn(page)
    assert isinstance(run.exception(), KeyError)
    expect_state(page, "failed")
    expect(page.locator("[data-error-code]")).to_have_text("KeyError")
    assert calls_of(only_turn(sender)) == [("broken", "error")]


def test_children_show_as_they_run_and_outlast_an_import_of_the_session(sender, plugin, outbox):
    gate = Gate()
    depot = agent("depot", gate, says("Shelf 4."))
    stock = agent("stock", calls("depot", request="?"), says("In."), tools=[AgentTool(depot)])
    tools = [AgentTool(stock), AgentTool(agent("post", says("Friday.")))]
    clerk = agent("clerk", calls("stock", "post", request="?"), says("Soon."), tools=tools)
    chat = Chat(clerk, plugin)
    with in_background(chat.ask(), gate):
        assert only_turn(sender, lambda turn: len(turn["children"]) == 2)["outcome"] == "running"
    assert outbox.flush(10)
    children = [
        ("post", "completed", "Friday.", 1, []),
        ("stock", "completed", "In.", 2, [("depot", "completed", "Shelf 4.", 1, [])]),
    ]
    expected = ("clerk", "completed", "Soon.", 2, children)
    assert outline(only_turn(sender)) == expected
    sender.send(finish(chat.session()).model_dump_json(by_alias=True, exclude_none=True).encode())
    assert outline(only_turn(sender)) == expected


def test_a_child_that_outlasts_the_call_before_it_stays_one_child(sender, plugin, outbox):
    gate = Gate()
    stock = agent("stock", gate, calls("look_up"), says("In."), tools=[look_up])
    tools = [AgentTool(agent("post", says("Friday."))), AgentTool(stock)]
    clerk = agent("clerk", calls("post", "stock", request="?"), says("Soon."), tools=tools)
    with in_background(Chat(clerk, plugin).ask(), gate):
        only_turn(sender, lambda turn: any(child["output"] for child in turn["children"]))
    assert outbox.flush(10)
    children = [("post", "completed", "Friday.", 1, []), ("stock", "completed", "In.", 2, [])]
    assert outline(only_turn(sender)) == ("clerk", "completed", "Soon.", 2, children)


def test_a_workflow_keeps_its_name(sender, plugin, outbox):
    stages = agent("stock", says("In.")), agent("post", says("Friday."))
    finish(Chat(Workflow(name="desk", edges=[("START", *stages)]), plugin).ask())
    assert outbox.flush(10)
    children = [("post", "completed", "Friday.", 1, []), ("stock", "completed", "In.", 1, [])]
    assert outline(only_turn(sender)) == ("desk", "completed", "Friday.", 0, children)


def test_a_handled_tool_exception_does_not_fail_the_turn(sender, plugin, outbox):
    def broken():
        raise KeyError("no such order")

    handled = {"tools": [broken], "on_tool_error_callback": lambda **_: {"error": "Try later."}}
    finish(Chat(agent("clerk", calls("broken"), says("Later."), **handled), plugin).ask())
    assert outbox.flush(10)
    turn = only_turn(sender)
    assert outline(turn) == ("clerk", "completed", "Later.", 2, [])
    assert calls_of(turn) == [("broken", "error")]


def test_an_approval_and_its_reply_are_one_turn(sender, plugin, outbox):
    guarded = FunctionTool(look_up, require_confirmation=True)
    chat = Chat(agent("clerk", calls("look_up"), says("Leeds."), tools=[guarded]), plugin)
    finish(chat.ask())
    assert outbox.flush(10)
    assert only_turn(sender)["outcome"] == "waiting"
    asked = [c for event in finish(chat.session()).events for c in event.get_function_calls()][-1]
    yes = types.FunctionResponse(id=asked.id, name=asked.name, response={"confirmed": True})
    finish(chat.ask(types.Part(function_response=yes)))
    assert outbox.flush(10)
    turn = only_turn(sender)
    assert outline(turn) == ("clerk", "completed", "Leeds.", 2, [])
    assert calls_of(turn) == [("look_up", "ok")]
