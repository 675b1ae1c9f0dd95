"""Traces that hold several agent runs under one wrapper span."""

import json
from dataclasses import dataclass

from tests.traces import Trace
from turns.examples.writing import Session

USERS = ["alice", "bob", "carol"]


@dataclass
class Batch:
    trace: Trace
    runs: dict[str, list[dict]]  # each user's spans, children first
    wrapper: dict

    @property
    def spans(self):
        return self.trace.spans


def build_messages(role, text):
    return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])


def add_run(trace, parent_id, user, error=None, step_count=0, attributes=None):
    """Add one run of the agent `support` for `user`, and return its spans."""
    first_index = len(trace.spans)
    request = {"gen_ai.input.messages": build_messages("user", f"Request of {user}")}
    run = {"openinference.span.kind": "AGENT", "input.value": f"Request of {user}"}
    run |= {"user.id": user, "session.id": f"session-{user}"} | (attributes or {})
    with trace.agent("support", parent_id, attributes=run, error=error) as run_id:
        for _ in range(step_count):
            (call_id,) = trace.model(run_id, calls=["lookup"], attributes=request)
            with trace.tool(run_id, "lookup", call_id):
                pass
        answer = None if error else f"Answer for {user}"
        trace.model(run_id, answer, attributes=request, error=error)
    return trace.spans[first_index:]


def build_batch(users=USERS, failed=(), step_count=0):
    trace = Trace()
    with trace.span("nightly_batch") as wrapper_id:
        runs = {
            user: add_run(trace, wrapper_id, user, "Down" if user in failed else None, step_count)
            for user in users
        }
    return Batch(trace, runs, trace.spans[-1])


def build_adk_script():
    """Return the plugin's record of each of three invocations, and the trace around all three."""
    trace, records = Trace(), []
    with trace.span("main") as main_id:
        for user in USERS:
            made = Session(start=trace.clock / 1e9 + 60, user=user)
            made.by("support").asks(f"Request of {user}").replies(f"Answer for {user}")
            trace.clock = int(made.events[0]["timestamp"] * 1e9)
            stamps = {"gcp.vertex.agent.invocation_id": made.invocation, "session.id": made.id}
            add_run(trace, main_id, user, attributes=stamps | {"user.id": "from-the-trace"})
            records.append(made)
    return records, trace.spans
