"""Gemini CLI. Each model call and each batch of tool calls is a trace, linked by a prompt id."""

from turns.formats.messages import parse_message
from turns.formats.otlp.span_fields import SpanError, SpanFields
from turns.formats.otlp.types import Attributes, RawSpan, items, members, text
from turns.formats.semconv.convention import Convention
from turns.record.events import Role
from turns.record.outcomes import REJECTED, Outcome


def _read_structure(span: RawSpan, fields: SpanFields) -> None:
    attributes = span.attributes
    if fields.role is Role.TOOL:
        _read_tool_call(attributes, fields)
    elif fields.role is Role.MODEL:
        fields.set_stamp("invocation", text(attributes, "gen_ai.prompt.name"))
        # The router's and the summariser's requests offer no tools.
        if "gen_ai.input.messages" in attributes and not items(
            attributes.get("gen_ai.tool.definitions")
        ):
            fields.role = Role.AUXILIARY


def _read_tool_call(attributes: Attributes, fields: SpanFields) -> None:
    request = members(attributes.get("gen_ai.input.messages"))
    call = members(attributes.get("gen_ai.output.messages"))
    fields.set_stamp("invocation", text(request, "prompt_id"))
    fields.id, fields.arguments = text(attributes, "gen_ai.tool.call_id"), request.get("args")
    parts = parse_message({"parts": members(call.get("response")).get("responseParts")}).parts
    results = (part.function_response.response for part in parts if part.function_response)
    fields.result = next(results, None)
    if call.get("outcome") == "cancel":
        fields.error = SpanError(REJECTED, outcome=Outcome.BLOCKED)
    elif call.get("status") in ("error", "cancelled"):
        fields.set_error()


def _remove_session_context(span: RawSpan, fields: SpanFields) -> None:
    if fields.request and not fields.reads_history:
        message = fields.request[0]
        message.parts = [p for p in message.parts if not p.text.startswith("<session_context>")]


CONVENTION = Convention(
    scope_prefixes=("gemini-cli",), before=_read_structure, after=_remove_session_context
)
