"""Claude Code's own spans and log records, which the Claude Agent SDK also sends."""

import re

from turns.formats.adk_shapes import Part
from turns.formats.message_parts import parse_result
from turns.formats.messages import (
    ASSISTANT,
    TOOL,
    USER,
    ChatMessage,
)
from turns.formats.otlp.function_values import parse_text
from turns.formats.otlp.span_fields import SpanError, SpanFields
from turns.formats.otlp.types import Attributes, RawSpan, parsed, text
from turns.formats.semconv.convention import AttributeNames, Convention
from turns.record.events import Role
from turns.record.outcomes import REJECTED, Outcome

_SECTION_HEADER = re.compile(
    r"(?:\A|\n\n---\n\n)\[(USER|TOOL RESULT|TOOL INPUT)[^\]\n:]*(?:: ([^\]\n]+))?\]\n"
)
# Requests that the program makes for itself, by their `query_source`.
_AUXILIARY_SOURCE = re.compile(
    r"(?!repl_main_thread|agent:).*(?:title|suggestion|summary|classif|extract|compact|memory)"
)


def _read_span(span: RawSpan, fields: SpanFields) -> None:
    attributes = span.attributes
    if fields.role is Role.AGENT:
        fields.agent = "claude-code"
    elif fields.role is Role.MODEL:
        _read_model_call(attributes, fields)
    elif fields.role is Role.TOOL:
        fields.arguments = (
            parsed(_SECTION_HEADER.sub("", text(attributes, "tool_input") or "", 1)) or None
        )
        fields.result = (
            parsed(_SECTION_HEADER.sub("", text(attributes, "new_context") or "", 1)) or None
        )
    elif span.name.endswith(".blocked_on_user") and attributes.get("decision") == "reject":
        fields.describes, fields.error = Role.TOOL, SpanError(REJECTED, outcome=Outcome.BLOCKED)
    if attributes.get("success") in (False, "false"):
        fields.set_error(text(attributes, "error_class", "status_code"), text(attributes, "error"))
    if span.name.endswith(".tool.execution") and fields.error:
        fields.describes = Role.TOOL


def _read_model_call(attributes: Attributes, fields: SpanFields) -> None:
    source = text(attributes, "query_source") or ""
    if source.startswith("agent:"):
        fields.agent = source.rpartition(":")[2]
    elif _AUXILIARY_SOURCE.match(source):
        fields.role = Role.AUXILIARY
    if output := text(attributes, "response.model_output"):
        fields.reply = ChatMessage(ASSISTANT, [Part(output)])
    if fields.reads_history:  # `new_context` has only the messages since the previous request
        return
    _, *sections = _SECTION_HEADER.split(text(attributes, "new_context") or "")
    for kind, call_id, content in zip(sections[::3], sections[1::3], sections[2::3], strict=True):
        if kind == "TOOL RESULT":
            result = parse_result({"id": call_id, "content": content})
            fields.request.append(ChatMessage(TOOL, [result]))
        elif not fields.request:
            fields.request.append(ChatMessage(USER, [Part(content)]))


def _read_response_log(attributes: Attributes, fields: SpanFields) -> None:
    if not _AUXILIARY_SOURCE.match(text(attributes, "query_source") or ""):
        fields.describes, fields.reply = (
            Role.MODEL,
            parse_text(attributes.get("response"), ASSISTANT),
        )


LOG_READERS = {"claude_code.assistant_response": _read_response_log}

CONVENTION = Convention(
    scope_prefixes=("com.anthropic.claude_code",),
    roles_by_span_name={
        "claude_code.interaction": Role.AGENT,
        "claude_code.llm_request": Role.MODEL,
        "claude_code.tool": Role.TOOL,
    },
    names=AttributeNames(
        input=("user_prompt",),
        model=("gen_ai.request.model", "model"),
        tool=("tool_name",),
        call_id=("tool_use_id",),
    ),
    before=_read_span,
)
