"""What the plugin puts on the wire, for real ADK runs."""

import asyncio
import gc
import json
from contextlib import suppress

import pytest
from google.adk.agents import SequentialAgent
from google.adk.tools.agent_tool import AgentTool
from google.genai import types
from pydantic import BaseModel

from tests.client.adk_agents import Chat, agent, calls, says, streams
from tests.client.mock_studio import Answer
from tests.client.programs import Gate, finish, in_background
from tests.services import eventually
from turn_studio_client.adk import StudioPlugin


@pytest.fixture
def plugin(outbox):
    return StudioPlugin(sender=outbox)


@pytest.fixture
def sent(mock, outbox):
    def events():
        assert outbox.flush(10)
        assert outbox.drops.total == 0
        return mock.events()

    return events


def kind(event):
    if marker := event.get("turnStudio"):
        return marker["kind"]
    part = event.get("content", {}).get("parts", [{}])[0]
    return event.get("errorCode") or part.get("text") or next(iter(part))


def kinds(events):
    return [kind(event) for event in events]


def ending(events):
    assert kinds(events).count("end") == 1
    return events[-1]["turnStudio"].get("error")


def look_up(tool_context):
    """Finds an order."""
    tool_context.state.update({"order": 7, "temp:scratch": 1})
    return {"where": "Leeds"}


def broken():
    raise KeyError("no such order")


def test_it_sends_the_sessions_own_events_between_markers(mock, plugin, sent):
    chat = Chat(agent("clerk", calls("look_up"), says("Leeds."), tools=[look_up]), plugin)
    finish(chat.ask("Where?"))
    events = sent()
    assert kinds(events) == [
        *("Where?", "start", "request", "functionCall", "functionResponse"),
        *("request", "Leeds.", "end"),
    ]
    assert ending(events) is None
    kept = finish(chat.session()).model_dump(mode="json", by_alias=True, exclude_none=True)
    assert [event for event in events if "turnStudio" not in event] == kept["events"]
    assert len({event["invocationId"] for event in events}) == 1
    assert {(s["id"], s["appName"], s["userId"]) for s in mock.sessions()} == {
        ("s1", "shop", "ann")
    }


def test_the_request_is_the_one_that_the_model_got_without_headers(plugin, sent):
    class Place(BaseModel):
        town: str

    def edit(callback_context, llm_request):
        llm_request.append_instructions(["Be brief."])

    config = types.GenerateContentConfig(temperature=0.5, http_options={"headers": {"X": "hush"}})
    options = {"generate_content_config": config, "before_model_callback": edit}
    clerk = agent("clerk", says('{"town": "Leeds"}'), output_schema=Place, **options)
    finish(Chat(clerk, plugin).ask("Where?"))
    marker = sent()[2]["turnStudio"]
    request = marker["request"]
    assert marker["model"] == "scripted"
    assert request["contents"] == [{"role": "user", "parts": [{"text": "Where?"}]}]
    assert request["config"]["systemInstruction"].endswith("Be brief.")
    assert request["config"]["temperature"] == 0.5
    assert request["config"]["responseSchema"] == Place.model_json_schema()
    assert "hush" not in json.dumps(marker)


@pytest.mark.parametrize("staged", [False, True])
@pytest.mark.parametrize(
    ("line", "code"), [(calls("broken"), "KeyError"), (TimeoutError("slow"), "TimeoutError")]
)
def test_an_exception_is_recorded_once_and_ends_the_run(plugin, sent, line, code, staged):
    clerk = agent("clerk", line, tools=[broken])
    chat = Chat(SequentialAgent(name="desk", sub_agents=[clerk]) if staged else clerk, plugin)

    async def caller_that_survives():
        with pytest.raises((KeyError, TimeoutError)):
            await chat.ask()

    finish(caller_that_survives())
    events = sent()
    assert [(e["author"], e["errorCode"]) for e in events if "errorCode" in e] == [("clerk", code)]
    assert ending(events)["type"] == code


def test_a_handled_exception_is_recorded_before_what_replaced_it(plugin, sent):
    clerk = agent("clerk", TimeoutError("slow"), on_model_error_callback=lambda **_: says("Later."))
    finish(Chat(clerk, plugin).ask())
    assert kinds(sent())[2:] == ["request", "TimeoutError", "Later.", "end"]


def test_a_call_to_no_tool_is_recorded_once(plugin, sent):
    with suppress(ValueError):  # older releases raise, and newer ones answer the call
        finish(Chat(agent("clerk", calls("made_up"), says("Sorry.")), plugin).ask())
    assert sum(name in ("ValueError", "functionResponse") for name in kinds(sent())) == 1


def test_the_call_limit_ends_the_run(plugin, sent):
    chat = Chat(agent("clerk", calls("look_up"), says("Leeds."), tools=[look_up]), plugin)
    with pytest.raises(Exception, match="limit"):
        finish(chat.ask(max_llm_calls=1))
    assert ending(sent())["type"] == "LlmCallsLimitExceededError"


def test_a_cancel_ends_the_run(plugin, sent):
    async def cancelled_in_a_tool():
        async def wait():
            run.cancel()
            await asyncio.Event().wait()

        run = asyncio.create_task(Chat(agent("clerk", calls("wait"), tools=[wait]), plugin).ask())
        with suppress(asyncio.CancelledError):
            await run

    finish(cancelled_in_a_tool())
    assert ending(sent())["type"] == "CancelledError"


def test_an_exit_from_a_tool_ends_the_run(plugin, sent):
    def leave():
        raise SystemExit(1)

    with pytest.raises(SystemExit):
        finish(Chat(agent("clerk", calls("leave"), tools=[leave]), plugin).ask())
    assert ending(sent())["type"] in ("SystemExit", "CancelledError")


@pytest.mark.parametrize("has_answer", [True, False])
def test_a_caller_that_stops_reading_cancels_only_an_unanswered_run(plugin, sent, has_answer):
    chat = Chat(agent("clerk", calls("look_up"), says("Leeds."), tools=[look_up]), plugin)
    finish(chat.ask(until=lambda event: event.is_final_response() == has_answer))
    assert (ending(sent()) or {}).get("type") == (None if has_answer else "CancelledError")


def test_parallel_and_nested_children_go_under_their_calls(mock, plugin, sent):
    depot = agent("depot", calls("look_up"), says("Shelf 4."), tools=[look_up])
    stock = agent("stock", calls("depot", request="?"), says("In."), tools=[AgentTool(depot)])
    tools = [AgentTool(stock), AgentTool(agent("post", says("Friday.")))]
    clerk = agent("clerk", calls("stock", "post", request="?"), says("Soon."), tools=tools)
    finish(Chat(clerk, plugin).ask())
    events = sent()
    parts = [part for event in events for part in event.get("content", {}).get("parts", [])]
    ids = {p["functionCall"]["name"]: p["functionCall"]["id"] for p in parts if "functionCall" in p}
    expected = {
        "post": ["request", "Friday."],
        "stock": ["request", "functionCall", "functionResponse", "request", "In."],
        "depot": ["request", "functionCall", "functionResponse", "request", "Shelf 4."],
    }
    for name, story in expected.items():
        own = [event for event in events if event["author"] == name]
        assert kinds(own) == story
        assert {(e["isolationScope"], e["branch"]) for e in own} == {
            (ids[name], f"{name}@{ids[name]}")
        }
        assert not any(event.get("actions", {}).get("stateDelta") for event in own)
    assert [event["author"] for event in events].count("user") == 1
    assert len({event["invocationId"] for event in events}) == 1
    assert {session["id"] for session in mock.sessions()} == {"s1"}


def test_a_run_after_a_tool_call_is_no_child_and_finished_runs_are_let_go(plugin, sent):
    clerk = agent("clerk", calls("look_up"), says("Leeds."), says("Bye."), tools=[look_up])

    async def two_turns(chat):
        await chat.ask()
        await chat.ask("Thanks.")

    finish(two_turns(Chat(clerk, plugin)))
    assert kinds(sent())[-5:] == ["Thanks.", "start", "request", "Bye.", "end"]
    gc.collect()
    assert not plugin._runs


def test_streamed_text_is_whole_so_far_and_is_no_record(mock, plugin, sent):
    gate = Gate()
    script = [streams("Hm.", thought=True), streams("In "), streams("Lee"), gate, says("In Leeds.")]
    with in_background(Chat(agent("clerk", *script), plugin).ask(), gate):
        eventually(lambda: any(b"Lee" in body for body in mock.taken("/api/v1/streams")))
    events = sent()
    assert json.loads(mock.taken("/api/v1/streams")[-1]) == {
        "invocationId": events[0]["invocationId"],
        "author": "clerk",
        "text": "In Lee",
    }
    assert kinds(events)[2:] == ["request", "In Leeds.", "end"]


@pytest.mark.parametrize("value", [object(), "cut \ud83d", b"\xff", float("nan"), {(1, 2): 2**70}])
def test_an_awkward_result_is_still_sent(plugin, sent, value):
    def odd():
        return {"value": value}

    finish(Chat(agent("clerk", calls("odd"), says("Odd."), tools=[odd]), plugin).ask())
    assert kinds(sent())[-4:] == ["functionResponse", "request", "Odd.", "end"]


def test_a_silent_studio_does_not_hold_up_the_agent(mock, plugin):
    mock.answering.clear()
    chat = Chat(agent("clerk", says("Leeds.")), plugin)
    finish(chat.ask())
    assert finish(chat.session()).events[-1].content.parts[0].text == "Leeds."


def test_events_that_the_studio_refuses_are_counted(mock, plugin, outbox):
    mock.answers = [Answer(body=b'{"refused": 2}')]
    finish(Chat(agent("clerk", says("Leeds.")), plugin).ask())
    assert outbox.flush(10)
    assert outbox.drops.total == 2
