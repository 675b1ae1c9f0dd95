"""A turn's rows as a task. Calls, results and approvals take the form that ADK gives them."""

import base64
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from a2a import types
from google.protobuf.json_format import ParseDict

from turns.api.a2a.incoming import FORM
from turns.formats.adk_parts import CONFIRMATION
from turns.models import Event, ServedTask
from turns.record import events as ev
from turns.record.content import Content, Parts
from turns.record.outcomes import Outcome
from turns.review import approvals
from turns.store import texts
from turns.store.whole import iso_time

Json = dict[str, Any]

STATES = {
    Outcome.RUNNING: types.TaskState.TASK_STATE_WORKING,
    Outcome.INCOMPLETE: types.TaskState.TASK_STATE_WORKING,
    Outcome.WAITING: types.TaskState.TASK_STATE_INPUT_REQUIRED,
    Outcome.COMPLETED: types.TaskState.TASK_STATE_COMPLETED,
    Outcome.FAILED: types.TaskState.TASK_STATE_FAILED,
    Outcome.TRUNCATED: types.TaskState.TASK_STATE_FAILED,
    Outcome.BUDGET_EXHAUSTED: types.TaskState.TASK_STATE_FAILED,
    Outcome.BLOCKED: types.TaskState.TASK_STATE_REJECTED,
    Outcome.CANCELLED: types.TaskState.TASK_STATE_CANCELED,
}
_MAX_DEPTH = 20  # protobuf cannot read a value back that nests much deeper


def task_of(served: ServedTask, after: int | None = 0) -> types.Task:
    """Its history and saved artifacts are those past a position; with None, there are none."""
    turn, record = served.turn, served.turn.record
    later = Event.objects.filter(root=turn.id, position__gt=after or 0).order_by("position")
    rows = [] if after is None else [row for row in later if _is_shown(row)]
    contents = (*record.contents, *(content for row in rows for content in row.record.contents))
    told = _Teller(served, texts.load(turn.project_id, (each.digest for each in contents)))
    metadata = {"outcome": turn.outcome, "thread": turn.thread_id, "adk_author": served.agent}
    if record.error and record.error.code:
        metadata |= dict.fromkeys(("error_code", "adk_error_code"), record.error.code)
    task = {
        "id": turn.id,
        "contextId": served.context,
        "status": {
            "state": STATES[record.outcome],
            "message": told.status(),
            "timestamp": iso_time(turn.updated),
        },
        "history": list(told.history(rows)),
        "artifacts": list(told.artifacts(rows)),
        "metadata": metadata,
    }
    return ParseDict(task, types.Task())


def _is_shown(row: Event) -> bool:
    """A child turn shows as a call and its result."""
    own = row.turn_id == row.root_id
    return isinstance(row.record, ev.Artifact | ev.Decision) or (
        own and isinstance(row.record, ev.Message | ev.Reply | ev.Call | ev.Result)
    )


class _Teller:
    def __init__(self, served: ServedTask, loaded: Mapping[str, bytes]) -> None:
        self.served, self.turn, self.loaded = served, served.turn, loaded

    def status(self) -> Json | None:
        record = self.turn.record
        if record.outcome is Outcome.WAITING:
            asked = approvals.pending(self.turn.project_id, self.turn.id, exact=True)
            calls = ", ".join(f"{each.tool} (call {each.call})" for each in asked)
            words = f"Waiting for approval of {calls}. Decide in the studio, or reply with {FORM}."
            parts = [{"text": words}, *map(_confirmation, asked)]
            return self._message(f"status-{self.turn.events}", parts)
        if record.outcome.unsuccessful:
            why = self._parts(ev.message_of(record.error))
            return self._message("status", why or [{"text": f"It ended as {record.outcome}."}])
        return None

    def history(self, rows: Sequence[Event]) -> Iterator[Json]:
        messages: list[Json] = []
        for row in rows:
            match event := row.record:
                case ev.Message(author=ev.USER):
                    said = self._message(row.position, self._parts(event.parts), "ROLE_USER")
                    messages.append(said | {"messageId": self.served.message})
                case ev.Message() | ev.Reply():
                    said = self._message(row.position, self._parts(event.parts))
                    messages.append(said | {"metadata": _marks(event)})
                case ev.Call():
                    call = {"id": event.ref, "name": event.name}
                    call["args"] = self._object(event.arguments)
                    if not (messages and "metadata" in messages[-1]):
                        messages.append(self._message(row.position, []) | {"metadata": {}})
                    messages[-1]["parts"].append(_adk("function_call", call))
                case ev.Result():
                    result = {"id": event.ref, "name": event.name}
                    result["response"] = self._object(event.value)
                    part = _adk("function_response", result)
                    messages.append(self._message(row.position, [part]))
                case ev.Decision():
                    response = {"confirmed": event.approved, "payload": self._object(event.detail)}
                    reply = {"id": event.id, "name": CONFIRMATION, "response": response}
                    part = _adk("function_response", reply)
                    messages.append(self._message(row.position, [part], "ROLE_USER"))
        return (message for message in messages if message["parts"])

    def artifacts(self, rows: Sequence[Event]) -> Iterator[Json]:
        """The answer, or as much as there is of one, comes first."""
        if parts := self._parts(self.turn.record.output):
            yield {"artifactId": "answer", "name": "answer", "parts": parts}
        for row in rows:
            if isinstance(row.record, ev.Artifact) and (parts := self._parts(row.record.parts)):
                yield {"artifactId": str(row.position), "name": row.record.name, "parts": parts}

    def _message(self, name: int | str, parts: list[Json], role: str = "ROLE_AGENT") -> Json:
        ids = {"taskId": self.turn.id, "contextId": self.served.context}
        return ids | {"messageId": f"{self.turn.id}-{name}", "role": role, "parts": parts}

    def _parts(self, parts: Parts) -> list[Json]:
        return [
            {"text": texts.whole_text(part, self.loaded)}
            if part.kind != "file"
            else {
                "raw": base64.b64encode(self.loaded[part.digest or ""]).decode(),
                "mediaType": part.media_type,
                "filename": part.name,
            }
            for part in parts
        ]

    def _object(self, content: Content | None) -> Any:
        value = json.loads(texts.whole_text(content, self.loaded)) if content else {}
        return value if isinstance(value, dict) else {"result": value}


def _marks(event: ev.Message | ev.Reply) -> Json:
    marks: Json = {"adk_author": event.author}
    if isinstance(event, ev.Reply) and (usage := event.usage):
        counts = {"promptTokenCount": usage.input, "candidatesTokenCount": usage.output}
        marks["adk_usage_metadata"] = counts
    return marks


def _confirmation(asked: approvals.Approval) -> Json:
    call = {"id": asked.call, "name": asked.tool, "args": asked.arguments}
    hint = {"hint": f"{asked.agent} asks to call {asked.tool}.", "confirmed": False}
    args = {"originalFunctionCall": call, "toolConfirmation": hint}
    data = {"id": asked.call, "name": CONFIRMATION, "args": args}
    return _adk("function_call", data, adk_is_long_running=True)


def _adk(kind: str, data: Json, **marks: bool) -> Json:
    return {"data": _portable(data), "metadata": {"adk_type": kind, **marks}}


def _portable(value: Any, depth: int = 0) -> Any:
    """What protobuf would round or refuse becomes JSON text."""
    if isinstance(value, dict | list) and depth >= _MAX_DEPTH:
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, dict):
        return {name: _portable(each, depth + 1) for name, each in value.items()}
    if isinstance(value, list):
        return [_portable(each, depth + 1) for each in value]
    return str(value) if isinstance(value, int) and abs(value) > 2**53 else value
