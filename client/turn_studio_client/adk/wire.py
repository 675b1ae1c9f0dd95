"""ADK's objects as the JSON that the studio reads."""

import json
from collections.abc import Sequence
from typing import Any

from google.adk.events import Event
from google.adk.models.llm_request import LlmRequest
from google.adk.sessions import Session
from pydantic import BaseModel

from turn_studio_client.routes import Record, Route

Json = dict[str, Any]

# Both places hold HTTP headers, and so credentials.
_TRANSPORT = {
    "http_options": True,
    "tools": {"__all__": {"mcp_servers": {"__all__": {"streamable_http_transport": {"headers"}}}}},
}


def _join(records: Sequence[Record]) -> bytes:
    """JSON Lines, with one line for each session."""
    sessions: dict[bytes, list[bytes]] = {}
    for record in records:
        sessions.setdefault(record.envelope, []).append(record.body)
    return b"".join(
        b'%b,"events":[%b]}\n' % (envelope.removesuffix(b"}"), b",".join(events))
        for envelope, events in sessions.items()
    )


def _count_refused(reply: bytes) -> int:
    try:
        return int(json.loads(reply)["refused"])
    except (ValueError, LookupError, TypeError):
        return 0


RECORDS = Route("/api/v1/records?live=true", "application/x-ndjson", _join, _count_refused)


def encode(value: Json) -> bytes:
    return json.dumps(value, separators=(",", ":"), default=_stand_in, skipkeys=True).encode()


def envelope(session: Session) -> bytes:
    return encode({"id": session.id, "appName": session.app_name, "userId": session.user_id})


def event_json(event: Event) -> Json:
    """The event as its session will hold it. Plugins see it before ADK trims it."""
    data = _dump(event)
    if data.get("nodeInfo", {}).get("messageAsOutput") and event.content:
        data.pop("output", None)
    delta = data["actions"].get("stateDelta", {})
    data["actions"]["stateDelta"] = {
        name: value for name, value in delta.items() if not str(name).startswith("temp:")
    }
    return data


def request_json(request: LlmRequest) -> Json:
    return _dump(request, include={"model", "contents", "config"}, exclude={"config": _TRANSPORT})


def _dump(model: BaseModel, **selection: Any) -> Json:
    options = {"by_alias": True, "exclude_none": True, "warnings": False, **selection}
    try:
        return model.model_dump(mode="json", fallback=_stand_in, **options)
    except (ValueError, TypeError):
        # Pydantic's JSON mode refuses some values, which `encode` can still write.
        return model.model_dump(**options)


def _stand_in(value: object) -> object:
    if isinstance(value, type) and issubclass(value, BaseModel):
        return value.model_json_schema()
    return list(value) if isinstance(value, set) else repr(value)
