"""Writes the same sessions in each format that the studio reads."""

import hashlib
import itertools
import json
import tempfile
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from tests.stores import Writer
from turns.examples.writing import Json, Session


def lines(documents: Iterable[Any], shape: str = "{}\n") -> bytes:
    return "".join(shape.format(json.dumps(each)) for each in documents).encode()


def adk_sessions(made: list[Session]) -> bytes:
    return lines(each.document() for each in made)


def adk_stream(made: list[Session]) -> bytes:
    return lines((event for each in made for event in each.events), "data: {}\n\n")


def adk_store(made: list[Session]) -> bytes:
    return _store("json", Writer.add, made)


def a2a_tasks(made: list[Session]) -> bytes:
    return lines(_task(*turn) for turn in _turns(made))


def a2a_stream(made: list[Session]) -> bytes:
    frames = (frame for turn in _turns(made) for frame in _frames(_task(*turn)))
    return lines(({"jsonrpc": "2.0", "id": 1, "result": each} for each in frames), "data: {}\n\n")


def a2a_store(made: list[Session]) -> bytes:
    return _store("a2a-sdk", Writer.save, (_task(*turn) for turn in _turns(made)))


def eval_set(made: list[Session]) -> bytes:
    cases = [
        {"eval_id": each.id, "conversation": [_invocation(turn) for _, turn in _turns([each])]}
        for each in made
    ]
    return json.dumps({"eval_set_id": "recorded", "eval_cases": cases}).encode()


def span_lines(made: list[Session]) -> bytes:
    return lines(spans(made))


def otlp_json(made: list[Session]) -> bytes:
    listed = [
        {
            "traceId": span["trace_id"],
            "spanId": span["span_id"],
            "parentSpanId": span["parent_span_id"],
            "name": span["name"],
            "startTimeUnixNano": str(span["start_time_unix_nano"]),
            "endTimeUnixNano": str(span["end_time_unix_nano"]),
            "attributes": [
                {"key": key, "value": {"stringValue": value}}
                for key, value in span["attributes"].items()
            ],
        }
        for span in spans(made)
    ]
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": listed}]}]}).encode()


def otlp_protobuf(made: list[Session]) -> bytes:
    return as_protobuf(spans(made))


def as_protobuf(spans: Iterable[Json]) -> bytes:
    request = TracesData()
    listed = request.resource_spans.add().scope_spans.add().spans
    for span in spans:
        ids = {name: bytes.fromhex(span[name]) for name in span if name.endswith("_id")}
        times = {name: span[name] for name in span if name.endswith("_nano")}
        attributes = listed.add(name=span["name"], **ids, **times).attributes
        for key, value in span["attributes"].items():
            attributes.add(key=key, value={"string_value": value})
    return request.SerializeToString()


def spans(made: list[Session]) -> Iterator[Json]:
    """In the GenAI conventions and in the order that they end, so each turn's root is last."""
    for session, events in _turns(made):
        trace, question = _digits(events[0]["id"], 32), _part(events[0])["text"]
        root = _span(trace, "", events[0], events[-1], "invoke_agent")
        root["span_id"] = _digits(trace, 16)
        root["attributes"] |= {"gen_ai.agent.name": "ops", "gen_ai.conversation.id": session.id}
        for before, event in itertools.pairwise(events):
            result = _part(event).get("functionResponse")
            span = _span(
                trace, root["span_id"], before, event, "execute_tool" if result else "chat"
            )
            span["attributes"] |= _of_tool(result) if result else _of_model(question, event)
            yield span
        yield root


def _span(trace: str, parent: str, first: Json, last: Json, operation: str) -> Json:
    return {
        "trace_id": trace,
        "span_id": _digits(last["id"], 16),
        "parent_span_id": parent,
        "name": operation,
        "start_time_unix_nano": int(first["timestamp"] * 1e9),
        "end_time_unix_nano": int(last["timestamp"] * 1e9),
        "attributes": {"gen_ai.operation.name": operation},
    }


def _of_tool(result: Json) -> Json:
    return {
        "gen_ai.tool.name": result["name"],
        "gen_ai.tool.call.id": result["id"],
        "gen_ai.tool.call.result": json.dumps(result["response"]),
    }


def _of_model(question: str, event: Json) -> Json:
    asked = [{"role": "user", "parts": [{"type": "text", "content": question}]}]
    told = {"gen_ai.request.model": "gpt-4o-mini", "gen_ai.input.messages": json.dumps(asked)}
    if "errorCode" in event:
        return told | {"error.type": event["errorCode"]}
    if call := _part(event).get("functionCall"):
        said = {"type": "tool_call", "id": call["id"], "name": call["name"]}
        said["arguments"] = call["args"]
    else:
        said = {"type": "text", "content": _part(event)["text"]}
    return told | {"gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": [said]}])}


def _turns(made: list[Session]) -> Iterator[tuple[Session, list[Json]]]:
    for each in made:
        for _, events in itertools.groupby(each.events, lambda event: event["invocationId"]):
            yield each, list(events)


def _part(event: Json) -> Json:
    return event["content"]["parts"][0] if "content" in event else {"text": event["errorMessage"]}


def _digits(text: str, count: int) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:count]


def _task(session: Session, events: list[Json]) -> Json:
    state = "TASK_STATE_FAILED" if "errorCode" in events[-1] else "TASK_STATE_COMPLETED"
    ended = datetime.fromtimestamp(events[-1]["timestamp"], UTC).isoformat()
    return {
        "id": f"task-{events[0]['id']}",
        "contextId": session.id,
        "status": {"state": state, "timestamp": ended},
        "history": list(map(_message, events)),
        "metadata": {"adk_app_name": "ops-desk", "adk_author": "ops"},
    }


def _message(event: Json) -> Json:
    part, role = _part(event), "ROLE_USER" if event["author"] == "user" else "ROLE_AGENT"
    for name, kind in (
        ("functionCall", "function_call"),
        ("functionResponse", "function_response"),
    ):
        if name in part:
            part = {"data": part[name], "metadata": {"adk_type": kind}}
    return {"messageId": event["id"], "role": role, "parts": [part]}


def _frames(task: Json) -> Iterator[Json]:
    working, (question, *messages) = {"state": "TASK_STATE_WORKING"}, task["history"]
    yield {"task": task | {"status": working, "history": [question]}}
    ids = {"taskId": task["id"], "contextId": task["contextId"], "metadata": task["metadata"]}
    for message in messages:
        yield {"statusUpdate": ids | {"status": working | {"message": message}}}
    yield {"statusUpdate": ids | {"status": task["status"]}}


def _invocation(events: list[Json]) -> Json:
    between = [{"author": each["author"], "content": each["content"]} for each in events[1:-1]]
    return {
        "user_content": events[0]["content"],
        "intermediate_data": {"invocation_events": between},
        "final_response": {"role": "model", "parts": [_part(events[-1])]},
    }


def _store(layout: str, write: Callable[[Writer, Any], Any], items: Iterable[Any]) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        writer = Writer(Path(folder, "store.db"), layout)
        writer.execute("BEGIN")
        for item in items:
            write(writer, item)
        writer.execute("COMMIT")
        return writer.close().read_bytes()
