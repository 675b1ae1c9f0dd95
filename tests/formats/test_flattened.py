"""Messages spread over attributes, whose numbering need not begin at 0."""

import pytest

from tests.records import read
from tests.traces import Trace

pytestmark = pytest.mark.django_db


def turn_of(attributes):
    trace = Trace()
    with trace.agent("ops") as agent, trace.span("chat", agent, attributes):
        pass
    return read(trace.spans)[0]


def test_a_reply_may_count_its_calls_on_from_message_to_message():
    told = {"openinference.span.kind": "LLM"}
    for number, name in enumerate(("first", "second")):
        message = f"llm.output_messages.{number}.message"
        told[f"{message}.role"] = "assistant"
        told[f"{message}.tool_calls.{number}.tool_call.function.name"] = name
    assert [call["name"] for call in turn_of(told)["tool_calls"]] == ["first", "second"]


def test_a_reply_is_read_when_the_prompt_has_lost_its_first_message():
    told = {"llm.request.type": "chat", "gen_ai.request.model": "demo"}
    told |= {"gen_ai.prompt.7.role": "user", "gen_ai.prompt.7.content": "Look."}
    told |= {"gen_ai.completion.0.role": "assistant", "gen_ai.completion.0.tool_calls.0.name": "a"}
    turn = turn_of(told)
    assert (turn["input"], [call["name"] for call in turn["tool_calls"]]) == ("Look.", ["a"])
