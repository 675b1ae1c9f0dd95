"""Each format by command, API and upload, into a project that holds nothing yet."""

import json
from collections.abc import Callable, Iterator
from functools import partial

from benchmarks.interfaces import formats
from benchmarks.interfaces.bench import Bench
from benchmarks.interfaces.table import Floor, Row, Sizes, Work
from tests.studios import Sender
from turns.examples.writing import Session

TURNS = Sizes(25, 250, "turns")
STEPS = Sizes(100, 1000, "steps")

Write = Callable[[list[Session]], bytes]


def rows(bench: Bench) -> Iterator[Row]:
    writers = {
        "ADK sessions": formats.adk_sessions,
        "ADK event stream": formats.adk_stream,
        "ADK SQLite store": formats.adk_store,
        "ADK eval set": formats.eval_set,
        "A2A tasks": formats.a2a_tasks,
        "A2A stream": formats.a2a_stream,
        "A2A SQLite store": formats.a2a_store,
        "OTLP protobuf": formats.otlp_protobuf,
        "OTLP JSON": formats.otlp_json,
        "span JSON Lines": formats.span_lines,
        "an export": partial(_exported, bench),
    }
    many, long = (Floor("JSON", partial(_through_json, bench, sizes)) for sizes in (TURNS, STEPS))
    for name, write in writers.items():
        ways = {"command": _by_command, "API": _by_api, "upload": _by_upload}
        if name.startswith("OTLP"):
            ways["`/v1/traces`"] = _by_otlp
        for way, send in ways.items():
            reading = partial(_reading, bench, write, send, TURNS)
            yield Row(f"Read {name} by {way}", TURNS, reading, many, warms_up=way != "command")
        reading = partial(_reading, bench, write, _by_api, STEPS)
        yield Row(f"Read {name} by API, one turn", STEPS, reading, long)
    for name, unit, make in (
        ("one thread", "turns", bench.inputs.citing_thread),
        ("one step", "calls", bench.inputs.wide_step),
        ("a turn whose calls fail", "calls", bench.inputs.failing_calls),
        ("a turn of hand-offs", "children", bench.inputs.hand_offs),
        ("a streamed answer", "chunks", bench.inputs.chunked_answer),
    ):
        yield Row(f"Read {name} by API", Sizes(100, 1000, unit), partial(_shaped, bench, make))


def _shaped(bench: Bench, make: Callable[[int], Session], size: int) -> Work:
    return _by_api(bench, bench.new_project(), formats.adk_sessions([make(size)]))


def _sessions(bench: Bench, sizes: Sizes, size: int) -> list[Session]:
    if sizes == STEPS:
        return [bench.once(bench.inputs.turn, size)]
    return bench.once(bench.inputs.threads, size)


def _written(bench: Bench, write: Write, sizes: Sizes, size: int) -> bytes:
    return write(_sessions(bench, sizes, size))


def _reading(
    bench: Bench, write: Write, send: Callable[..., Work], sizes: Sizes, size: int
) -> Work:
    project = bench.new_project()
    sending = send(bench, project, bench.once(_written, bench, write, sizes, size))
    counting = bench.getting("/api/v1/stats", headers=project.headers)

    def work() -> None:
        sending()
        stats = counting().json()
        assert stats["turns"] == (size if sizes == TURNS else 1), stats

    return work


def _by_command(bench: Bench, project: Sender, data: bytes) -> Work:
    (file := bench.folder / "records").write_bytes(data)
    return partial(bench.studio.output, "ingest", file, "--project", project.name)


def _by_api(bench: Bench, project: Sender, data: bytes) -> Work:
    return bench.posting("/api/v1/records", content=data, headers=project.headers)


def _by_upload(bench: Bench, project: Sender, data: bytes) -> Work:
    return bench.posting(f"/projects/{project.name}/import", files={"files": data})


def _by_otlp(bench: Bench, project: Sender, data: bytes) -> Work:
    kind = {"Content-Type": "application/json" if data[:1] == b"{" else "application/x-protobuf"}
    return bench.posting("/v1/traces", content=data, headers=project.headers | kind)


def _exported(bench: Bench, made: list[Session]) -> bytes:
    project = bench.new_project()
    _by_api(bench, project, formats.adk_sessions(made))()
    return bench.studio.output("export", "--project", project.name).encode()


def _through_json(bench: Bench, sizes: Sizes, size: int) -> Work:
    """Writing and reading the same turns with the standard library's `json`."""
    documents = [each.document() for each in _sessions(bench, sizes, size)]
    return lambda: json.loads(json.dumps(documents))
