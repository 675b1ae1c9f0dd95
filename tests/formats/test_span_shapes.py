"""Rules of the span reader that hold for any producer, on synthetic spans."""

import json

import pytest

from tests.records import read
from tests.traces import Trace

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize(
    ("output", "outcome"),
    [("Approval is required.", "incomplete"), ("It is sunny.", "completed")],
)
def test_output_after_an_unrun_call_is_an_answer_only_if_the_call_holds_it(output, outcome):
    call = {"type": "tool_call", "id": "1", "name": "send", "arguments": {"text": "It is sunny."}}
    reply = {"gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": [call]}])}
    trace = Trace()
    with trace.agent("ops", attributes={"output.value": output}) as root:
        trace.model(root, calls=["send"], attributes=reply)
    (turn,) = read(trace.spans)
    assert turn["outcome"] == outcome


def test_chain_for_each_step_of_a_loop_is_one_request():
    trace, chain = Trace(), {"langfuse.observation.type": "span"}
    with trace.span("main") as root:
        with trace.span("step", root, dict(chain)) as step:
            (call_id,) = trace.model(step, calls=["search"])
            with trace.tool(step, "search", call_id):
                pass
        with trace.span("step", root, dict(chain)) as step:
            trace.model(step, "Done.")
    (turn,) = read(trace.spans)
    assert (turn["outcome"], turn["output"]) == ("completed", "Done.")


def test_embedding_that_is_labelled_as_a_model_call_is_no_step():
    trace = Trace()
    with trace.agent("ops") as root:
        trace.model(root, "Done.")
        trace.model(root, model="text-embedding-3-small")
    (turn,) = read(trace.spans)
    assert (len(turn["steps"]), turn["output"]) == (1, "Done.")


def test_traces_that_only_share_a_response_id_stay_separate_turns():
    attributes = {"gen_ai.response.id": "chatcmpl-4b76ab834de1458baf4a3f"}
    first, second = Trace(), Trace()
    first.model(None, "One.", attributes=attributes)
    second.clock = first.clock
    second.model(None, "One.", attributes=attributes)
    assert [len(turn["steps"]) for turn in read(first.spans + second.spans)] == [1, 1]


def test_repr_of_a_failed_mcp_result_is_a_failed_call():
    result = "meta=None content=[TextContent(type='text', text='No such city')] isError=True"
    trace = Trace()
    with trace.agent("ops") as root:
        (call_id,) = trace.model(root, calls=["search"])
        with trace.tool(root, "search", call_id, result):
            pass
        trace.model(root, "I could not find it.")
    (turn,) = read(trace.spans)
    (call,) = turn["tool_calls"]
    assert (call["status"], call["result"]) == ("error", "No such city")


def test_braintrust_attributes():
    attributes = {
        "braintrust.span_attributes": '{"type": "llm"}',
        "braintrust.metadata": '{"model": "gpt-4o-mini", "provider": "openai"}',
        "braintrust.input_json": '[{"role": "user", "content": "Go."}]',
        "braintrust.output_json": '[{"message": {"content": "It"}, "finish_reason": "length"}]',
        "braintrust.metrics": '{"prompt_tokens": 12, "completion_tokens": 1}',
    }
    trace = Trace()
    with trace.span("Chat Completion", attributes=attributes):
        pass
    (turn,) = read(trace.spans)
    assert (turn["input"], turn["output"], turn["outcome"]) == ("Go.", "It", "truncated")
    assert turn["input_tokens"] == 12
