"""The whole request of a model call, from its spans and log records. Read only on demand."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import dropwhile, takewhile
from typing import Any

from turns.formats.adk_parts import contents
from turns.formats.adk_shapes import Part
from turns.formats.message_parts import get_first, parse_parts
from turns.formats.messages import ChatMessage
from turns.formats.otlp.log_records import is_genai_log, read_genai_logs
from turns.formats.otlp.span_reader import read_span_fields
from turns.formats.otlp.types import Attributes, RawLog, RawSpan, items, members, parsed, text
from turns.formats.requests import StepRequest, as_text, call_request, paired, words
from turns.formats.semconv.registry import select_conventions
from turns.formats.shapes import fields
from turns.record.content import Texts
from turns.runner.transcript import (
    Message,
    ModelMessage,
    Request,
    ToolMessage,
    ToolSpec,
    UserMessage,
)

_SETTING_PREFIXES = ("gen_ai.request.", "llm.request.", "ai.settings.")
# What stands among the settings and is none. OpenInference copies some from the response.
_NO_SETTINGS = {
    *("model", "model_name", "type", "_type", "id", "created_at", "completed_at"),
    *("instructions", "system_instruction", "systemInstruction", "tools", "functions", "labels"),
}
_BODY_SETTINGS = ("temperature", "top_p", "max_tokens", "max_output_tokens", "tool_choice")
_SCHEMAS = ("parameters", "inputschema", "parametersjsonschema")
_FLATTENED_TOOL = re.compile(r"llm\.(?:tools|request\.functions)\.(\d{1,6})\.(?:tool\.)?(\w+)")
_FLATTENED_ROLE = re.compile(
    r"(?:llm\.input_messages|gen_ai\.prompt)\.(\d{1,6})\.(?:message\.)?role"
)


def read(agent: str, spans: Sequence[RawSpan], logs: list[RawLog]) -> StepRequest:
    """`spans` are the layers and versions of one call, the most telling first.

    If they hold no message with content, the result has none and is marked as to be reconstructed.
    """
    logs = list(filter(is_genai_log, logs))
    works = [read_span_fields(span, reads_history=True) for span in spans]
    works.append(read_genai_logs(logs, reads_history=True))
    sets = [
        *(span.attributes for span in spans),
        *(event for span in spans for _, event in span.events),
        *(log.told for log in logs),
        *map(_read_request_body, spans),
    ]
    heard = next((work.request for work in works if _has_content(work.request)), [])
    system = list(takewhile(_is_system, heard))
    instructions = _first(map(_instructions, sets)) or "\n\n".join(
        _text(message.parts) for message in system
    )
    tools = _first(map(_tools, sets))
    settings = {name: value for each in reversed(sets) for name, value in _settings(each)}
    told = paired(message for said in dropwhile(_is_system, heard) for message in _messages(said))
    return StepRequest(
        Request(agent, instructions, tuple(told), tools or ()),
        model=_first(map(_model, sets)),
        settings=dict(sorted(settings.items())),
        reconstructed=not heard,
        has_instructions=bool(instructions),
        has_tools=tools is not None,
        lacks_oldest=bool(heard) and any(map(_lost_its_oldest, sets)),
    )


def _read_request_body(span: RawSpan) -> Attributes:
    """Return what the request body of `span` has beside its messages, under the GenAI names."""
    names = select_conventions(span).names
    body = members(get_first(span.attributes, *names.input))
    settings = {name: body[name] for name in _BODY_SETTINGS if name in body}
    settings |= members(get_first(span.attributes, *names.settings))
    tools = get_first(span.attributes, *names.tool_definitions) or body.get("tools")
    return {f"gen_ai.request.{name}": value for name, value in settings.items()} | {
        "gen_ai.system_instructions": get_first(body, "system", "instructions"),
        "gen_ai.tool.definitions": tools,
    }


def _first(values: Iterable[Any]) -> Any:
    return next((value for value in values if value is not None), None)


def _is_system(message: ChatMessage) -> bool:
    return message.role == "system"


def _has_content(request: list[ChatMessage]) -> bool:
    """With content turned off, some senders still list each message's role and its calls' names."""
    return any(
        _text(said.parts)
        or any(p.function_response.response for p in said.parts if p.function_response)
        for said in request
    )


def _lost_its_oldest(attributes: Attributes) -> bool:
    """Past its limit on attributes, an SDK drops those that were set first."""
    numbers = (int(found[1]) for found in map(_FLATTENED_ROLE.fullmatch, attributes) if found)
    return min(numbers, default=0) > 1  # some keep 0 for instructions, even with none


def _text(parts: Iterable[Part]) -> str:
    texts = Texts()
    shown = contents(list(parts), texts, joined=False)
    return words(shown, lambda part: texts[part.digest].decode() if part.digest else part.text)


def _messages(said: ChatMessage) -> Iterator[Message]:
    """Providers put results in a user's message, or in one of their own."""
    for result in (part.function_response for part in said.parts if part.function_response):
        yield ToolMessage(result.id, result.name, result.response)
    spoken = _text(part for part in said.parts if not part.thought)
    if said.role == "assistant":
        calls = (part.function_call for part in said.parts if part.function_call)
        thought = _text(part for part in said.parts if part.thought)
        yield ModelMessage(
            spoken, tuple(call_request(c.id, c.name, c.args) for c in calls), thought
        )
    elif spoken and said.role == "tool":
        yield ToolMessage("", "", parsed(spoken))
    elif spoken:
        yield UserMessage(spoken, feedback=_is_system(said))


def _model(attributes: Attributes) -> str | None:
    """As it was asked for. A reply often names a dated release of it, which is no change."""
    return text(attributes, "gen_ai.request.model", "ai.model.id") or text(
        members(attributes.get("llm.invocation_parameters")), "model"
    )


def _adk_config(attributes: Attributes) -> dict[str, Any]:
    return members(fields(members(attributes.get("gcp.vertex.agent.llm_request"))).get("config"))


def _instructions(attributes: Attributes) -> str | None:
    given = attributes.get("gen_ai.system_instructions")
    given = items(given) or given or fields(_adk_config(attributes)).get("systeminstruction")
    if isinstance(given, dict):
        given = given.get("parts", given)
    return _text(parse_parts(given)) or None


def _tools(attributes: Attributes) -> tuple[ToolSpec, ...] | None:
    spread: dict[int, dict[str, Any]] = defaultdict(dict)
    for found in filter(None, map(_FLATTENED_TOOL.fullmatch, attributes)):
        spread[int(found[1])][found[2]] = attributes[found[0]]
    listed = _first(
        (
            attributes.get("gen_ai.tool.definitions"),
            attributes.get("ai.prompt.tools"),
            _adk_config(attributes).get("tools"),
            [tool.get("json_schema", tool) for _, tool in sorted(spread.items())] or None,
            members(attributes.get("llm.invocation_parameters")).get("tools"),
            members(attributes.get("model_request_parameters")).get("function_tools"),
        )
    )
    return parse_tools(listed)


def parse_tools(definitions: Any) -> tuple[ToolSpec, ...] | None:
    """Return the tools in a request's `definitions`, or None if those are absent or cut short."""
    if not isinstance(listed := parsed(definitions), list):
        return None
    groups = map(members, listed)
    return tuple(
        _tool(members(tool))
        for group in groups
        for tool in items(fields(group).get("functiondeclarations")) or [group]
    )


def _tool(tool: dict[str, Any]) -> ToolSpec:
    """A provider's built-in tool has only a type, or is the one member of its object."""
    named = fields(tool) | fields(tool.get("function"))
    name = named.get("name") or named.get("type") or next(iter(tool), "")
    schema = members(_first(map(named.get, _SCHEMAS)))
    return ToolSpec(as_text(name), as_text(named.get("description", "")), schema)


def _settings(attributes: Attributes) -> Iterator[tuple[str, Any]]:
    found = _adk_config(attributes) | members(attributes.get("llm.invocation_parameters"))
    for prefix in _SETTING_PREFIXES:
        names = (name for name in attributes if name.startswith(prefix))
        found |= {name.removeprefix(prefix): attributes[name] for name in names}
    found["toolChoice"] = parsed(attributes.get("ai.prompt.toolChoice"))
    for name, value in found.items():
        if name.partition(".")[0] not in _NO_SETTINGS and value not in (None, [], {}):
            yield name, value
