"""Makes a recorded conversation and its tools into ones that any provider accepts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import Any

from msgspec.structs import replace

from turns.runner.agents import portable
from turns.runner.policies.values import encoded
from turns.runner.transcript import (
    CallRequest,
    Message,
    ModelMessage,
    ToolMessage,
    ToolSpec,
    UserMessage,
)

UNANSWERED = {"error": "This call has no result on record."}

_TYPES = {bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}


def well_formed(messages: Iterable[Message]) -> list[Message]:
    """Each call has an id of its own and one result, which comes straight after its reply.

    A call that the record leaves unanswered gets `UNANSWERED`.
    """
    formed: list[Message] = []
    waiting: dict[str, list[int]] = defaultdict(list)  # by recorded id, the places of results
    ids = (f"call{number:05}" for number in count(1))
    for message in messages:
        if isinstance(message, ModelMessage) and (message.text or message.calls):
            calls = tuple(
                CallRequest(next(ids), portable(call.name), call.arguments or {})
                for call in message.calls
            )
            formed.append(replace(message, calls=calls))
            # Ids can repeat: a result answers the first such call of the newest such reply.
            for at, call in reversed(list(enumerate(message.calls, len(formed)))):
                waiting[call.id].append(at)
            formed += (ToolMessage(call.id, call.name, UNANSWERED, True) for call in calls)
        elif isinstance(message, ToolMessage):
            _answer(message, formed, waiting[message.id])
        elif message.text:
            formed.append(message)
    return formed


def _answer(result: ToolMessage, formed: list[Any], places: list[int]) -> None:
    if places:
        at = places.pop()
        formed[at] = replace(formed[at], value=result.value, failed=result.failed)
    else:
        told = f"A result of {result.name or 'a tool'}: {encoded(result.value).decode()}"
        formed.append(UserMessage(told, feedback=True))


def without_open_calls(messages: Sequence[Message]) -> tuple[list[Message], list[CallRequest]]:
    """Takes the last reply's unanswered calls apart, for the fork to carry out."""
    last = max(at for at, each in enumerate(messages) if not isinstance(each, ToolMessage))
    reply, results = messages[last], messages[last + 1 :]
    ids = {each.id for each in results if isinstance(each, ToolMessage) and is_unanswered(each)}
    calls = reply.calls if isinstance(reply, ModelMessage) else ()
    kept = [*messages[: last + 1], *(each for each in results if not is_unanswered(each))]
    return kept, [call for call in calls if call.id in ids]


def is_unanswered(message: Message) -> bool:
    return isinstance(message, ToolMessage) and message.value == UNANSWERED


def specs_from(described: Iterable[ToolSpec], calls: Iterable[CallRequest]) -> tuple[ToolSpec, ...]:
    """The tools that the record describes, and those that it only shows being called."""
    seen: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for call in calls:
        seen[portable(call.name)] += [call.arguments] if isinstance(call.arguments, dict) else []
    specs = {name: ToolSpec(name, "", _object(examples)) for name, examples in seen.items()}
    for spec in described:
        name = portable(spec.name)
        schema = _lowered(spec.parameters) if spec.parameters else _object(seen[name])
        specs[name] = ToolSpec(name, spec.description, {"type": "object"} | schema)
    return tuple(specs.values())


def _object(examples: Sequence[dict[str, Any]]) -> dict[str, Any]:
    names = dict.fromkeys(name for example in examples for name in example)
    members = {name: _schema([each[name] for each in examples if name in each]) for name in names}
    required = [name for name in names if all(name in example for example in examples)]
    return {"type": "object", "properties": members, "required": required}


def _schema(examples: Sequence[Any]) -> dict[str, Any]:
    kinds = {_TYPES.get(type(each), "string") for each in examples if each is not None}
    if kinds == {"integer", "number"}:
        return {"type": "number"}
    if kinds == {"object"}:
        return _object([each for each in examples if each is not None])
    if kinds == {"array"}:
        return {"type": "array", "items": _schema(list(_items(examples)))}
    return {"type": kinds.pop()} if len(kinds) == 1 else {}


def _items(lists: Iterable[list[Any] | None]) -> Iterator[Any]:
    return (item for each in lists for item in each or ())


def _lowered(schema: Any) -> Any:
    """Gemini's schemas name types in capitals, which JSON Schema does not know."""
    if isinstance(schema, list):
        return [_lowered(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        name: each.lower() if name == "type" and isinstance(each, str) else _lowered(each)
        for name, each in schema.items()
    }
