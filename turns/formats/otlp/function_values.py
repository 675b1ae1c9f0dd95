"""Interpret the input and output that a span records for an agent's or a tool's function."""

import re
from typing import Any

from turns.formats.adk_shapes import Part
from turns.formats.message_parts import get_first
from turns.formats.messages import (
    ASSISTANT,
    TOOL,
    USER,
    ChatMessage,
    is_message,
    parse_message,
    parse_request_tail,
)
from turns.formats.otlp.types import items, members, parsed
from turns.formats.python_repr import parse_repr

_REQUEST_KEYS = (
    *("messages", "question", "query", "user_input", "user_message", "user_msg", "user_query"),
    *("task", "message", "prompt", "input", "inputs", "request", "text", "kwargs"),
    "input_args",
)
_ANSWER_KEYS = (
    *("structured_response", "structuredResponse", "finalOutput"),
    *("final_output", "final_answer", "answer", "raw", "messages"),
    *("message", "output", "outputs", "response", "result", "object", "text", "content"),
)
_STRUCTURED_ANSWER_PREFIX = "Returning structured response: "  # LangChain.js
_PLACEHOLDERS = ("", "None", "null", "__REDACTED__", "<REDACTED>", "[REDACTED]")
_PYTHON_REPR = re.compile(r"<[^>\n]{0,80}\bobject\b|[A-Z]\w+\(\w+=|[A-Z]\w+\(\)$")


def find_request(value: Any) -> ChatMessage | None:
    """Return the user's message in the input `value` of a run, if it has a recognisable one."""
    value = parsed(value)
    if isinstance(value, str):
        return ChatMessage(USER, [Part(value)]) if _is_prose(value) else None
    messages = [value] if is_message(value) else value
    if isinstance(messages, list):
        tail = parse_request_tail(messages) if messages and is_message(messages[-1]) else []
        return tail[0] if tail and tail[0].is_from_user else None
    if not isinstance(value, dict):
        return None
    # Positional arguments have no names. A sentence is the request, and one word may be an id.
    arguments = [
        item for item in items(value.get("args")) if not isinstance(item, str) or " " in item
    ]
    arguments.sort(key=lambda item: isinstance(item, str))  # a list of messages is more certain
    candidates = (*map(value.get, _REQUEST_KEYS), *arguments)
    return next(filter(None, map(find_request, filter(None, candidates))), None)


def find_answer(value: Any) -> ChatMessage | None:
    """Return the answer in the output `value` of a run. A structured result is an answer."""
    value = parsed(value)
    if isinstance(value, str):
        return ChatMessage(ASSISTANT, [Part(value)]) if _is_prose(value) else None
    if is_message(value):
        return _find_answer_in_messages([value])
    if isinstance(value, list) and value and is_message(value[-1]):
        return _find_answer_in_messages(value)
    if not (value and isinstance(value, dict | list)):
        return None
    state = members(value)
    key = next((key for key in _ANSWER_KEYS if state.get(key)), None)
    if key is None:
        is_empty = not state.keys().isdisjoint(_ANSWER_KEYS)
        return None if is_empty else ChatMessage(ASSISTANT, [Part(data=value)])
    last = items(state[key])[-1:]
    if key == "messages" and last and parse_message(last[0]).is_from_user:
        return find_answer({name: item for name, item in state.items() if name != key})
    return find_answer(state[key])


def find_arguments(value: Any) -> Any:
    """Return a tool's arguments, without the `args` and `kwargs` that a decorator records."""
    value = parsed(value)
    if isinstance(value, str) and value.startswith("{'"):
        value = parse_repr(value)
    if isinstance(value, dict) and isinstance(value.get("kwargs"), dict) and not value.get("args"):
        return value["kwargs"]
    return value


def parse_text(value: Any, role: str) -> ChatMessage | None:
    """Return `value` as a message of `role`, unless it is missing or the sender redacted it."""
    is_text = isinstance(value, str) and value.strip() not in _PLACEHOLDERS
    return ChatMessage(role, [Part(value)]) if is_text else None


def get_sole_value(arguments: Any) -> Any:
    """Return the answer in the `arguments` of a tool whose only job is to deliver it."""
    if not isinstance(arguments, dict):
        return arguments
    return get_first(arguments, "answer", "message", "text", "result") or arguments


def _find_answer_in_messages(messages: list[Any]) -> ChatMessage | None:
    message = parse_message(messages[-1], ASSISTANT)
    if message.role == TOOL and len(message.parts) == 1:  # a tool that returns directly
        result = message.parts[0].function_response
        return find_answer(result.response) if result and not result.is_error else None
    if message.role != ASSISTANT:
        return None
    if message.text.startswith(_STRUCTURED_ANSWER_PREFIX):
        return find_answer(message.text.removeprefix(_STRUCTURED_ANSWER_PREFIX))
    # Some frameworks merge all steps in one message. Text before its last call is no answer.
    call_indexes = (i for i, part in enumerate(message.parts) if part.function_call)
    parts = message.parts[max(call_indexes, default=-1) + 1 :]
    return ChatMessage(ASSISTANT, parts, message.finish)


def _is_prose(text: str) -> bool:
    """Return False for a placeholder, a Python object's repr, and JSON that was cut short."""
    is_placeholder = text.strip() in _PLACEHOLDERS
    return not (is_placeholder or text.startswith(('{"', "{'", "[{")) or _PYTHON_REPR.match(text))
