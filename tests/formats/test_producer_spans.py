"""Producers' spans in shapes that the corpus lacks, and in the batches that exporters send."""

import json

import pytest

from tests.records import CORPUS, case_name, new_project, send, turns_of
from tests.traces import Trace
from turns.formats.otlp.log_records import read_producer_log
from turns.formats.otlp.types import RawLog
from turns.record.outcomes import REJECTED


def read_codex_log(name, **attributes):
    return read_producer_log(RawLog("a" * 32, "b" * 16, 1, name, attributes, None))


@pytest.mark.parametrize(
    ("output", "has_failed"),
    [
        ("Chunk ID: 1\nWall time: 0.1 seconds\nProcess exited with code 1\nOutput:\n", True),
        ("Chunk ID: 1\nWall time: 0.1 seconds\nProcess exited with code 0\nOutput:\n", False),
        ("Exit code: 0\nOutput:\nExit code: 2", False),
        ('{"output": "", "metadata": {"exit_code": 127}}', True),
    ],
)
def test_a_codex_command_fails_by_its_exit_code(output, has_failed):
    fields = read_codex_log("codex.tool_result", output=output, success="true")
    assert bool(fields.error) == has_failed


@pytest.mark.parametrize(
    ("decision", "expected_code"),
    [("denied", REJECTED), ("timed_out", REJECTED), ("approved_for_session", None)],
)
def test_a_codex_call_is_rejected_by_its_decision(decision, expected_code):
    error = read_codex_log("codex.tool_decision", decision=decision).error
    assert (error and error.code) == expected_code


@pytest.mark.parametrize("has_tool_span", [False, True])
def test_a_tool_loop_inside_one_model_span_is_completed(project, has_tool_span):
    """Microsoft.Extensions.AI records this if its telemetry wraps its function invocation."""
    messages = [
        {"role": "assistant", "parts": [{"type": "tool_call", "id": "c1", "name": "probe"}]},
        {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c1", "response": "up"}]},
        {"role": "assistant", "parts": [{"type": "text", "content": "It is up."}]},
    ]
    trace = Trace()
    with trace.model_span(None, attributes={"gen_ai.output.messages": json.dumps(messages)}) as key:
        if has_tool_span:
            with trace.tool(key, "probe", "c1", "up"):
                pass
    send(project, trace.spans)
    (turn,) = turns_of(project)
    assert (turn["outcome"], turn["output"]) == ("completed", "It is up.")
    assert [(call["name"], call["status"]) for call in turn["tool_calls"]] == [("probe", "ok")]


def split_by_span(document):
    """Return one export request for each span of `document`, in the order that they ended."""
    requests = [
        (int(span["endTimeUnixNano"]), resource | {"scopeSpans": [scope | {"spans": [span]}]})
        for resource in document["resourceSpans"]
        for scope in resource["scopeSpans"]
        for span in scope["spans"]
    ]
    return [{"resourceSpans": [resource]} for _, resource in sorted(requests, key=lambda r: r[0])]


def summarize_turn(turn):
    values = [turn[name] for name in ("agent", "input", "output", "outcome", "input_tokens")]
    calls = [(call["name"], call["status"]) for call in turn["tool_calls"]]
    return values, calls, list(map(summarize_turn, turn["children"]))


@pytest.mark.parametrize("case", sorted(CORPUS.glob("producers/js-*")), ids=case_name)
def test_spans_sent_one_at_a_time_give_the_same_turns(project, case):
    document, other_project = json.loads((case / "01.otlp.json").read_text()), new_project()
    send(project, document)
    for request in split_by_span(document):
        send(other_project, request)
    expected_turns = list(map(summarize_turn, turns_of(project)))
    assert list(map(summarize_turn, turns_of(other_project))) == expected_turns
