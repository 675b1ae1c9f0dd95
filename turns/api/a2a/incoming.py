"""What a caller's message says: a request, or decisions on the writes that wait."""

import json
from contextlib import suppress
from typing import Any

from a2a import types
from a2a.utils.errors import ContentTypeNotSupportedError, InvalidParamsError
from google.protobuf.json_format import Error, MessageToDict

from turns.api.a2a.tasks import Decision
from turns.formats.adk_parts import CONFIRMATION
from turns.formats.shapes import fields

FORM = 'a data part {"call": ID, "approved": true or false, "reason": TEXT}'
_NO_REASON = "Sent over A2A, with no reason given."


def request_in(message: types.Message) -> str:
    """Its text parts, and its data parts as JSON."""
    if any(part.WhichOneof("content") in ("raw", "url") for part in message.parts):
        raise ContentTypeNotSupportedError("this agent takes text and data, but no files")
    if any(map(_is_decision, _data(message))):
        raise InvalidParamsError("a decision needs the taskId of the task that waits for it")
    return "\n".join(
        json.dumps(_value(part), ensure_ascii=False) if part.HasField("data") else part.text
        for part in message.parts
    )


def decisions_in(message: types.Message) -> list[Decision]:
    """Words alone decide nothing, and nor does a reply that names no call."""
    words = " ".join(part.text for part in message.parts).strip()
    decisions = []
    for data in _data(message):
        call, approved, reason = data.get("call"), data.get("approved"), data.get("reason")
        if _is_confirmation(data):
            call, response = data.get("id"), _unwrapped(data.get("response"))
            approved = response.get("confirmed")
            reason = fields(response.get("payload")).get("reason") or words or _NO_REASON
        if not (isinstance(call, str) and isinstance(approved, bool)):
            raise InvalidParamsError(f"a decision is {FORM}")
        decisions.append(Decision(call, approved, reason if isinstance(reason, str) else words))
    return decisions


def _data(message: types.Message) -> list[dict[str, Any]]:
    return [fields(_value(part)) for part in message.parts if part.HasField("data")]


def _value(part: types.Part) -> Any:
    try:
        return MessageToDict(part.data)
    except ValueError, Error:  # the SDK reads NaN and 1e999, and protobuf cannot write them
        raise InvalidParamsError("a data part holds a number that JSON does not have") from None


def _is_decision(data: dict[str, Any]) -> bool:
    is_ours = {"call", "approved"} <= data.keys() <= {"call", "approved", "reason"}
    return is_ours or _is_confirmation(data)


def _is_confirmation(data: dict[str, Any]) -> bool:
    return data.get("name") == CONFIRMATION and "response" in data


def _unwrapped(response: Any) -> dict[str, Any]:
    """ADK's web client sends the confirmation as JSON text under `response`."""
    with suppress(KeyError, TypeError, ValueError, RecursionError):
        return fields(json.loads(fields(response)["response"]))
    return fields(response)
