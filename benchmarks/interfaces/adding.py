"""Adding one event to a short and to a long turn."""

from collections.abc import Callable, Iterator
from functools import partial

from benchmarks.interfaces import formats
from benchmarks.interfaces.bench import CHILDREN, THREAD, Bench
from benchmarks.interfaces.table import Row, Sizes, Work
from turns.diagnosis.rules import loops
from turns.examples.writing import Json, Session

EVENTS = Sizes(10, 10_000, "events")
REPEATS = 9


def rows(bench: Bench) -> Iterator[Row]:
    for name, prepare in (
        ("a call", _call),
        ("a result", _result),
        ("an answer that settles the turn", _answer),
        ("a span", _span),
        ("an answer that cites a recent result", _citing_answer),
        ("an answer that cites what no call holds", partial(_answer, ending=" See ORD-1042.")),
        ("an answer after a failed call", _answer_after_failure),
        ("an answer after a repeated call", _answer_after_repeats),
        ("the root span, last", _root_span),
        ("a call, with spans of the same run coming too", _call_among_spans),
    ):
        yield Row(f"Add {name}", EVENTS, partial(prepare, bench), bench.request_floor, REPEATS)
    yield Row(
        "Add a turn to a thread", THREAD, partial(_next_turn, bench), bench.request_floor, REPEATS
    )
    for make in (bench.inputs.hand_offs, bench.inputs.stages, bench.inputs.delegations):
        for name, prepare in (("a call", _call_of_child), ("an answer", _answer_of_child)):
            name = f"Add {name} after {make.__name__.replace('_', '-')}"
            yield Row(name, CHILDREN, partial(prepare, bench, make), bench.request_floor, REPEATS)


def _call(bench: Bench, events: int) -> Work:
    made = _between_steps(bench, events)
    return _adding(bench, made.uses(bench.inputs.call()))


def _result(bench: Bench, events: int) -> Work:
    _call(bench, events)()
    return _adding(bench, bench.once(_open_turn, bench, events).gets(bench.inputs.result()))


def _answer(bench: Bench, events: int, ending: str = "") -> Work:
    _result(bench, events)()  # opens the turn again, so that every answer settles it
    return _adding(bench, _between_steps(bench, events).replies(bench.inputs.text(60) + ending))


def _citing_answer(bench: Bench, events: int) -> Work:
    made = _between_steps(bench, events).uses(bench.inputs.call()).gets({"order": "ORD-2042"})
    _adding(bench, made, 2)()
    return _adding(bench, made.replies(f"{bench.inputs.text(60)} See ORD-2042."))


def _answer_after_failure(bench: Bench, events: int) -> Work:
    bench.once(_fail_a_call, bench, events)
    return _answer(bench, events)


def _fail_a_call(bench: Bench, events: int) -> None:
    """The agent then tries the tool in another way."""
    made, (tool, arguments) = _between_steps(bench, events), bench.inputs.call()
    made.uses((tool, arguments)).gets({"error": "It timed out."})
    _adding(bench, made.uses((tool, {"query": "all"})).gets(bench.inputs.result()), 4)()


def _answer_after_repeats(bench: Bench, events: int) -> Work:
    bench.once(_repeat_a_call, bench, events)
    return _answer(bench, events)


def _repeat_a_call(bench: Bench, events: int) -> None:
    made, call, result = _between_steps(bench, events), bench.inputs.call(), bench.inputs.result()
    for _ in range(loops.REPEATS):
        _adding(bench, made.uses(call).gets(result), 2)()


def _next_turn(bench: Bench, turns: int) -> Work:
    made = bench.once(_sent, bench, bench.inputs.citing_thread, turns)
    return _adding(bench, made.asks(bench.inputs.text(15)).replies(bench.inputs.text(60)), 2)


def _answer_of_child(bench: Bench, make: Callable[[int], Session], children: int) -> Work:
    made = bench.once(_sent, bench, make, children)
    return _adding(bench, made.replies(bench.inputs.text(60)))


def _call_of_child(bench: Bench, make: Callable[[int], Session], children: int) -> Work:
    made = bench.once(_sent, bench, make, children)
    _adding(bench, made.uses(bench.inputs.call()).gets(bench.inputs.result()), 2)()
    return _adding(bench, made.uses(bench.inputs.call()))


def _root_span(bench: Bench, events: int) -> Work:
    *spans, root = formats.spans([bench.inputs.turn(events // 2)])
    _exporting(bench, spans)()
    return _exporting(bench, [root])


def _call_among_spans(bench: Bench, events: int) -> Work:
    made = bench.once(_sent_twice, bench, events // 4)
    _adding(bench, made.uses(bench.inputs.call()).gets(bench.inputs.result()), 2)()
    return _adding(bench, made.uses(bench.inputs.call()))


def _sent_twice(bench: Bench, calls: int) -> Session:
    made = _sent(bench, bench.inputs.open_turn, calls)
    *spans, _ = formats.spans([made])
    for span in spans:
        span["attributes"]["gcp.vertex.agent.invocation_id"] = made.invocation
        span["start_time_unix_nano"] += 10**5  # it began after the event before it
    _exporting(bench, spans)()
    return made


def _span(bench: Bench, events: int) -> Work:
    return _exporting(bench, [next(bench.once(_open_trace, bench, events))])


def _between_steps(bench: Bench, events: int) -> Session:
    made = bench.once(_open_turn, bench, events)
    if "functionCall" in made.events[-1]["content"]["parts"][0]:
        _adding(bench, made.gets(bench.inputs.result()))()
    return made


def _open_turn(bench: Bench, events: int) -> Session:
    return _sent(bench, bench.inputs.open_turn, events // 2)


def _sent(bench: Bench, make: Callable[[int], Session], size: int) -> Session:
    made = make(size)
    bench.posting("/api/v1/records?live=true", json=made.document())()
    return made


def _open_trace(bench: Bench, events: int) -> Iterator[Json]:
    """Sends the start of a trace whose root has not ended, and gives the spans that follow."""
    spans = list(formats.spans([bench.inputs.open_turn(events // 2 + REPEATS)]))
    _exporting(bench, spans[:events])()
    return iter(spans[events:])


def _adding(bench: Bench, made: Session, events: int = 1) -> Work:
    document = made.document() | {"events": made.events[-events:]}
    return bench.posting("/api/v1/records?live=true", json=document)


def _exporting(bench: Bench, spans: list[Json]) -> Work:
    kind = {"Content-Type": "application/x-protobuf"}
    return bench.posting("/v1/traces", content=formats.as_protobuf(spans), headers=kind)
