"""The same records give the same turns in any order, batching and repetition."""

import json
from contextlib import nullcontext
from random import Random
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from tests.records import (
    CASES,
    case_name,
    expected,
    new_project,
    only,
    send,
    session,
    turns_of,
    without_minted_ids,
)
from tests.traces import Trace
from turns.models import Event, Thread
from turns.record import fold, tree
from turns.store.rebuild import rebuild

pytestmark = [pytest.mark.both_modes, pytest.mark.django_db]


def smallest_pieces(path):
    """A file cut into the smallest files that still say which turn they are about."""
    data = path.read_bytes()
    if path.suffix == ".sse" and b"jsonrpc" in data:
        return [frame for frame in data.split(b"\r\n\r\n") if frame.strip()]
    if path.suffix == ".pb":
        return list(one_record_each(data, is_logs="logs" in path.name))
    if path.suffix == ".json" and "events" in (document := json.loads(data)):
        return [document | {"events": [event]} for event in document["events"]]
    return [data]


def one_record_each(data, is_logs):
    request = (LogsData if is_logs else TracesData).FromString(data)
    for resource in request.ListFields()[0][1]:
        for scope in resource.scope_logs if is_logs else resource.scope_spans:
            for record in scope.log_records if is_logs else scope.spans:
                if is_logs:
                    yield LogsData(
                        resource_logs=[{"scope_logs": [{"log_records": [record]}]}]
                    ).SerializeToString()
                else:
                    scope_spans = [{"scope": scope.scope, "spans": [record]}]
                    about = {"resource": resource.resource, "scope_spans": scope_spans}
                    yield TracesData(resource_spans=[about]).SerializeToString()


def send_in_disorder(project, pieces, random):
    pieces = pieces + random.choices(pieces, k=len(pieces) // 3 + 1)
    random.shuffle(pieces)
    while pieces:
        size = random.randint(1, 5)
        send(project, *pieces[:size])
        del pieces[:size]


def stream_of(project):
    events = Event.objects.filter(project=project, repeat=False)
    events = events.order_by("root__time", "position")
    return [(e.position, e.turn_id.partition("-")[2], e.step, e.record) for e in events]


@pytest.mark.parametrize("case", CASES, ids=case_name)
def test_real_records(case):
    random = Random(case_name(case))
    paths = [case / name for name in expected(case)["files"]]
    in_order, in_disorder = new_project(), new_project()
    send(in_order, *(path.read_bytes() for path in paths))
    send_in_disorder(in_disorder, [piece for p in paths for piece in smallest_pieces(p)], random)
    assert without_minted_ids(turns_of(in_disorder)) == without_minted_ids(turns_of(in_order))
    threads = [Thread.objects.filter(project=each).count() for each in (in_order, in_disorder)]
    assert threads[0] == threads[1]


def wander(random, moves):
    """One long turn that does, in no sensible order, everything that agents do."""
    made = session(seed=random.random()).asks("Wander.")
    for _ in range(moves):
        other = random.choice(["ops", "b", "c"])
        match random.choice("uuuuprfhdsalt"):
            case "u":
                made.uses(("tool", {})).gets(random.choice([{}, {"error": "no"}]))
            case "p":
                made.uses(("tool", {}), ("other", {})).gets(
                    {}, {}, actions={"stateDelta": {"k": 1}}
                )
            case "r":
                made.replies("Words.")
            case "f":
                made.fails("E", "No.")
            case "h":
                made.uses(("transfer_to_agent", {}))
                made.gets({}, actions={"transferToAgent": other}).by(other)
            case "d":
                caller, calls = made.agent, made.uses(("helper", {})).calls
                made.by("helper").uses(("tool", {})).gets({}).replies("Helped.")
                made.calls = calls
                made.by(caller).gets({})
            case "s" if random.random() < 0.3:
                made.by(other).replies("A stage.")
            case "l" if random.random() < 0.2:
                made.replies("In a lane.", author=other, branch=f"fan.{other}")
            case "a" if random.random() < 0.3:
                made.uses(("write", {})).waits_for_approval()
            case "t":
                made.uses(("never_answered", {}))
    return made


def wander_in_spans(random, moves):
    trace = Trace()

    def work(parent, moves, depth):
        for _ in range(moves):
            with (
                trace.span("pass", parent)
                if random.random() < 0.5
                else nullcontext(parent) as inside
            ):
                match random.choice("mmttfnaw" if depth < 2 else "mtfn"):
                    case "m":
                        trace.model(inside, "Words.")
                    case "f":
                        trace.model(inside, error="Timeout")
                    case "n":
                        with trace.model_span(inside, "Twice.") as outer:
                            trace.model(outer, error="Busy")
                            trace.model(outer, "Twice.")
                    case "t":
                        (id,) = trace.model(inside, calls=["tool"])
                        with trace.tool(inside, "tool", id) as tool, trace.span("GET", tool):
                            pass
                    case "a":
                        (id,) = trace.model(inside, calls=["ask"])
                        with (
                            trace.tool(inside, "ask", id) as tool,
                            trace.agent("helper", tool) as child,
                        ):
                            work(child, 3, depth + 1)
                    case "w":
                        with trace.agent(random.choice("bc"), inside) as child:
                            work(child, 2, depth + 1)

    with trace.agent("ops") as root:
        work(root, moves, 0)
    del trace.spans[len(trace.spans) - random.choice([0, 1, 5]) :]
    return trace.spans, list


def wander_in_events(random, moves):
    made = wander(random, moves)
    return made.events, lambda events: only(made, events)


@pytest.mark.parametrize(
    ("make", "depth"), [(wander_in_events, 16), (wander_in_events, 1), (wander_in_spans, 16)]
)
@settings(max_examples=8)
@given(random=st.randoms(use_true_random=True), window=st.sampled_from([1, 3, 24]))
def test_long_turns_that_grow_from_footholds(make, depth, random, window):
    with mock.patch.object(tree, "CHAIN_DEPTH", depth):
        grows_as_if_sent_at_once(make, random, window)


def grows_as_if_sent_at_once(make, random, window):
    records, as_file = make(random, moves=40)
    at_once, bit_by_bit = new_project(), new_project()
    send(at_once, as_file(records))
    lateness = random.choice([0, 2, 30])
    arrivals = sorted(enumerate(records), key=lambda e: e[0] + random.uniform(0, lateness))
    events = [event for _, event in arrivals]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fold, "WINDOW", window)
        while events:
            size = random.randint(1, 8)
            again = random.sample(events[:size], k=1) if random.random() < 0.3 else []
            send(bit_by_bit, as_file(events[:size]))
            events[:size] = again if len(events) > size else []
    turns = turns_of(bit_by_bit)
    assert without_minted_ids(turns) == without_minted_ids(turns_of(at_once))
    assert stream_of(bit_by_bit) == stream_of(at_once)
    list(rebuild(bit_by_bit.id))
    assert turns_of(bit_by_bit) == turns
