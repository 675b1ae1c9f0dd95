"""A live turn stays `running` while its sender repeats records or sends heartbeats."""

import time

import pytest

from studio.accounts.credentials import issue_token
from tests.records import long_turn, new_project, send, turns_of
from tests.traces import Trace
from turns.models import Entry, Heartbeat, Origin
from turns.store import seals
from turns.store.commits.silence import record_silences
from turns.store.proof import verify

pytestmark = pytest.mark.both_modes


@pytest.fixture
def advance_clock(monkeypatch):
    """Return a function that advances `time.time_ns` and then checks for timeouts."""
    now_ns = time.time_ns()
    monkeypatch.setattr(time, "time_ns", lambda: now_ns)

    def advance(seconds):
        nonlocal now_ns
        now_ns += seconds * 10**9
        record_silences()
        now_ns += 1

    return advance


def build_slow_tool_trace():
    """Return a trace whose agent span and tool span are open. The tool has made an HTTP call."""
    trace, is_open = Trace(), {"end_time_unix_nano": 0}
    with trace.agent("coder", **is_open) as agent:
        (call_id,) = trace.model(agent, calls=["build"])
        with trace.tool(agent, "build", call_id, None, **is_open) as tool, trace.span("GET", tool):
            pass
    return trace


RECORD_BUILDERS = {
    "spans": lambda: build_slow_tool_trace().spans,
    "long session": lambda: long_turn(30).uses(("build", {})).document(),
}


def get_state(project):
    (turn,) = turns_of(project)
    return turn["outcome"], [finding["kind"] for finding in turn["findings"]]


@pytest.mark.parametrize("source", RECORD_BUILDERS)
def test_repeats_keep_a_turn_running_and_add_no_entries(project, advance_clock, source):
    records = RECORD_BUILDERS[source]()
    for _ in range(5):
        send(project, records, origin=Origin.LIVE)
        advance_clock(200)
        assert get_state(project) == ("running", [])
    assert Entry.objects.filter(project=project).count() == 1
    advance_clock(200)
    assert get_state(project) == ("incomplete", [])
    assert not Heartbeat.objects.exists()


@pytest.mark.parametrize("source", RECORD_BUILDERS)
def test_a_repeat_resumes_a_turn_that_timed_out(project, advance_clock, source):
    records = RECORD_BUILDERS[source]()
    for _ in range(3):
        send(project, records, origin=Origin.LIVE)
        assert get_state(project) == ("running", [])
        advance_clock(400)
        assert get_state(project) == ("incomplete", [])
    verify.check_project(project, seals.key().public)


def test_a_snapshot_is_not_a_heartbeat(project, advance_clock):
    spans = build_slow_tool_trace().spans
    send(project, spans, origin=Origin.LIVE)
    advance_clock(400)
    send(project, spans)
    assert get_state(project) == ("incomplete", [])


def test_a_snapshot_without_a_result_keeps_its_finding(project):
    send(project, build_slow_tool_trace().spans)
    assert get_state(project) == ("incomplete", ["unanswered_call"])


@pytest.mark.parametrize(("is_own_project", "outcome"), [(True, "running"), (False, "incomplete")])
def test_a_heartbeat_applies_only_to_the_project_of_its_token(
    client, project, advance_clock, is_own_project, outcome
):
    send(project, (trace := build_slow_tool_trace()).spans, origin=Origin.LIVE)
    token = issue_token(project if is_own_project else new_project(), "tests", "ingest")
    advance_clock(200)
    response = client.post(
        "/api/v1/heartbeats",
        {"ids": [trace.id, "unknown\0\ud800"]},
        "application/json",
        headers={"Authorization": f"Bearer {token}"},
    )
    assert response.json() == {"interval_s": 60}
    advance_clock(200)
    assert get_state(project) == (outcome, [])


def test_only_the_open_turn_of_a_trace_with_several_times_out_and_resumes(project, advance_clock):
    trace, is_open = Trace(), {"end_time_unix_nano": 0}
    with trace.span("main", **is_open) as main:
        with trace.agent("coder", main) as agent:
            trace.model(agent, "Done.")
        with trace.agent("coder", main, **is_open) as agent:
            trace.model(agent, calls=["build"])
    outcomes = []
    for seconds in (200, 200, 400, 200):
        send(project, trace.spans, origin=Origin.LIVE)
        advance_clock(seconds)
        outcomes.append([turn["outcome"] for turn in turns_of(project)])
    assert outcomes == [
        ["completed", outcome] for outcome in ("running", "running", "incomplete", "running")
    ]
    verify.check_project(project, seals.key().public)
