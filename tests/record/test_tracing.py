"""What spans mean to a turn, in shapes that the corpus does not hold."""

import json
from contextlib import ExitStack

import pytest

from tests.records import fixture, read, send, turns_of
from tests.traces import Trace
from turns.models import Origin
from turns.record.tree import CHAIN_DEPTH
from turns.store import listing

pytestmark = pytest.mark.django_db


def outline(turn):
    return (turn["agent"], turn["outcome"], len(turn["steps"]), *map(outline, turn["children"]))


def test_layers_of_instrumentation_count_one_call_once():
    trace = Trace()
    with trace.agent("ops") as root, trace.model_span(root, "Hi.") as outer:
        trace.model(outer, error="RateLimitError")
        with trace.span("client", outer) as between:
            trace.model(between, "Hi.")
    (turn,) = read(trace.spans)
    (step,) = turn["steps"]
    assert [attempt["error_code"] for attempt in step["attempts"]] == ["RateLimitError", None]
    assert (turn["outcome"], turn["input_tokens"]) == ("completed", 1000)


@pytest.mark.parametrize(
    ("model", "provider", "cost"),
    [
        ("gpt-4o-mini", "openai", 0.0001725),
        ("openai/gpt-4o-mini", "some-framework", 0.0001725),
        ("gpt-4o-mini", "ollama", None),
        ("unheard-of", "openai", None),
    ],
)
def test_cost_takes_cached_tokens_into_account_and_is_never_guessed(model, provider, cost):
    trace = Trace()
    told = {"gen_ai.provider.name": provider, "gen_ai.usage.cache_read.input_tokens": 500}
    trace.model(None, "Hi.", model=model, attributes=told)
    (turn,) = read(trace.spans)
    assert (turn["cost_usd"], turn["input_tokens"], turn["cached_tokens"]) == (cost, 1000, 500)


def test_a_sum_that_leaves_out_an_unpriced_model_is_no_cost():
    trace = Trace()
    with trace.agent("ops") as root:
        trace.model(root, "One.", model="gpt-4o-mini")
        trace.model(root, "Two.", model="unheard-of")
    (turn,) = read(trace.spans)
    assert (turn["cost_usd"], turn["steps"][0]["cost_usd"]) == (None, 0.00021)


def test_a_turn_runs_until_its_agents_span_arrives(project):
    trace = Trace()
    with trace.agent("ops") as root:
        trace.model(root, "Done.")
    for span, outcome in zip(trace.spans, ["running", "completed"], strict=True):
        send(project, span, origin=Origin.LIVE)
        assert turns_of(project)[0]["outcome"] == outcome


@pytest.mark.parametrize("step", [1, -1])
def test_an_ended_span_takes_the_place_of_its_open_self(project, step):
    trace = Trace()
    with trace.agent("ops") as root:
        trace.model(root, "Done.")
    opened = [span | {"end_time_unix_nano": 0} for span in trace.spans]
    assert outline(read(opened)[0]) == ("ops", "incomplete", 0)
    assert outline(read(*[opened, trace.spans][::step])[0]) == ("ops", "completed", 1)


def test_a_crash_inside_a_sub_agent_leaves_it_under_its_call():
    trace = Trace()
    with trace.agent("ops") as root:
        (id,) = trace.model(root, calls=["ask"], attributes={"gen_ai.agent.name": "ops"})
        with trace.tool(root, "ask", id) as tool, trace.agent("helper", tool) as child:
            trace.model(child, calls=["dig"], attributes={"gen_ai.agent.name": "helper"})
    assert outline(read(trace.spans[:2])[0]) == (
        "ops",
        "incomplete",
        1,
        ("helper", "incomplete", 1),
    )


def test_a_tool_that_calls_a_model_is_a_child_turn():
    trace = Trace()
    with trace.agent("ops") as root:
        (id,) = trace.model(root, calls=["summarise"])
        with trace.tool(root, "summarise", id) as tool:
            trace.model(tool, "Short.")
        trace.model(root, "Done.")
    assert outline(read(trace.spans)[0]) == ("ops", "completed", 2, ("summarise", "completed", 1))


def test_a_run_and_its_retry_in_one_trace_are_two_root_turns():
    trace = Trace()
    with trace.span("POST /chat") as request:
        with trace.agent("ops", request, error="Timeout") as first:
            trace.model(first, error="Timeout")
        with trace.agent("ops", request) as second:
            trace.model(second, "Done.")
    assert list(map(outline, read(trace.spans))) == [("ops", "failed", 1), ("ops", "completed", 1)]


def test_the_status_of_the_request_around_a_turn_is_not_its_outcome():
    trace = Trace()
    with trace.span("POST /chat", error="500") as request:
        trace.model(request, "Done.")
    assert read(trace.spans)[0]["outcome"] == "completed"


def test_a_tool_that_ends_within_the_next_calls_millisecond_comes_before_it():
    trace = Trace()
    with trace.agent("ops") as root:
        (id,) = trace.model(root, calls=["tool"])
        with trace.tool(root, "tool", id):
            pass
        trace.model(root, "Done.")
    trace.spans[1]["end_time_unix_nano"] = trace.spans[2]["start_time_unix_nano"] + 700_000
    (turn,) = read(trace.spans)
    assert (turn["output"], turn["tool_calls"][0]["status"]) == ("Done.", "ok")


@pytest.mark.parametrize("step", [1, -1])
def test_an_approval_and_its_reply_in_another_trace_are_one_turn(step):
    paused = Trace()
    with paused.agent("ops") as root:
        (id,) = paused.model(root, calls=["restart"])
    held = {"calls": [], "approvals": [{"tool_call_id": id}]}
    paused.spans[-1]["attributes"]["final_result"] = json.dumps(held)
    assert read(paused.spans)[0]["outcome"] == "waiting"
    resumed = Trace(paused.clock)
    with resumed.agent("ops") as root:
        with resumed.tool(root, "restart", id):
            pass
        resumed.model(root, "Restarted.")
    (turn,) = read(*[paused.spans, resumed.spans][::step])
    assert (outline(turn), turn["tool_calls"][0]["status"]) == (("ops", "completed", 2), "ok")


def test_a_trace_with_no_agent_work_is_no_turn_and_no_thread(project):
    trace = Trace()
    with trace.span("GET /healthz"):
        pass
    assert send(project, trace.spans).accepted == 1
    assert set(listing.counts(project.id).values()) == {0}


@pytest.mark.parametrize("source", ["task-1.json", "session-1.json"])
def test_a_trace_merges_with_either_other_source_alone(source):
    names = (source, "otlp-01.pb", "otlp-02.pb", "otlp-03.pb")
    (turn,) = read(*(fixture(f"a2a/22-*/{name}") for name in names))
    assert (outline(turn), turn["input_tokens"]) == (("keeper", "completed", 2), 304)
    assert [call["result"] is not None for call in turn["tool_calls"]] == [True] * 3


def test_spans_stand_under_the_step_or_call_that_they_ran_in(project, member):
    trace = Trace()
    with trace.span("POST /chat") as request, trace.agent("ops", request) as root:
        with trace.model_span(root, calls=["lookup"]) as model, trace.span("POST provider", model):
            pass
        with trace.tool(root, "lookup", trace.ids[0]) as tool, trace.span("SELECT rows", tool):
            pass
        trace.model(root, "Done.")
    (id,) = send(project, trace.spans).turns
    html = member().get(f"/turns/{id}").content.decode()
    marks = ['data-step="1"', "POST provider", 'data-call="lookup"', "SELECT rows", 'data-step="2"']
    assert sorted(marks, key=html.index) == marks
    assert "POST /chat" not in html


def test_runs_side_by_side_stay_so_when_their_parent_is_missing():
    trace, missing = Trace(), "ab" * 8
    with trace.agent("soil", missing) as soil:
        (id,) = trace.model(soil, calls=["probe"])
        with trace.agent("sky", missing) as sky:
            trace.model(sky, "Clear.")
        with trace.tool(soil, "probe", id):
            pass
        trace.model(soil, "Dry.")
    assert outline(read(trace.spans)[0])[3:] == (("soil", "completed", 2), ("sky", "completed", 1))


def test_the_request_is_found_when_an_sdk_has_dropped_the_first_attributes():
    trace, at = Trace(), "llm.input_messages.7.message"
    kept = {"openinference.span.kind": "LLM", f"{at}.role": "user", f"{at}.content": "Go."}
    with trace.span("model", attributes=kept):
        pass
    assert read(trace.spans)[0]["input"] == "Go."


def test_an_error_that_ends_a_long_chain_of_nested_agents_is_the_last_ones_alone():
    trace, parent = Trace(), None
    with ExitStack() as around:
        for number in range(CHAIN_DEPTH + 5):
            parent = around.enter_context(trace.agent(f"agent {number}", parent, error="Timeout"))
            (id,) = trace.model(parent, calls=["transfer_to_agent"])
            with trace.tool(parent, "transfer_to_agent", id):
                pass
            trace.spans[-1]["attributes"] |= {
                "gcp.vertex.agent.event_id": id,
                "gcp.vertex.agent.tool_call_args": f'{{"agent_name": "agent {number + 1}"}}',
            }
        with trace.agent(f"agent {number + 1}", parent, error="Timeout") as last:
            trace.model(last, error="Timeout")
    (turn,) = read(trace.spans)
    for _ in range(CHAIN_DEPTH - 1):
        (turn,) = turn["children"]
    assert [child["outcome"] for child in turn["children"]] == ["completed"] * 5 + ["failed"]
