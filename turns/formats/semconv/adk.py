"""ADK's own attributes. Its spans otherwise follow the GenAI conventions."""

from turns.formats.adk import AdkEvent
from turns.formats.adk_parts import is_placeholder, is_refusal
from turns.formats.entries import Unreadable
from turns.formats.messages import ASSISTANT, ChatMessage
from turns.formats.otlp.span_fields import SpanError, SpanFields
from turns.formats.otlp.types import RawSpan, members, text
from turns.formats.semconv.convention import AttributeNames, Convention
from turns.formats.shapes import fields as get_members
from turns.formats.shapes import shaped
from turns.formats.usage import read_response_usage
from turns.record.events import Role
from turns.record.outcomes import Outcome

_PREFIX = "gcp.vertex.agent."
_UNSPECIFIED = "<not specified>"


def _read_structure(span: RawSpan, fields: SpanFields) -> None:
    attributes = span.attributes
    if span.name == "invocation" and "openinference.span.kind" not in attributes:
        fields.role = Role.WORKFLOW
    fields.set_stamp("invocation", text(attributes, f"{_PREFIX}invocation_id"))
    if span.name.startswith("execute_tool (merged"):  # a summary of parallel calls
        fields.role = Role.PASS
    elif f"{_PREFIX}llm_request" in attributes and f"{_PREFIX}tool_call_args" not in attributes:
        fields.role = Role.MODEL
        _read_response(span, fields)
    # `exit_loop` and `skip_summarization` end a run on a tool. In TypeScript, so does a limit.
    fields.may_end_on_tool = fields.role is Role.AGENT and not _is_typescript(span)


def _is_typescript(span: RawSpan) -> bool:
    return span.resource.get("telemetry.sdk.language") == "nodejs"


def _read_response(span: RawSpan, fields: SpanFields) -> None:
    body = members(span.attributes.get(f"{_PREFIX}llm_response"))
    try:
        response = shaped(body, AdkEvent)
    except Unreadable:
        return
    if response.content.parts:
        fields.reply = ChatMessage(ASSISTANT, response.content.parts)
    fields.usage = read_response_usage(body)
    if response.error_code and response.error_code != "STOP":
        fields.error = SpanError(str(response.error_code), response.error_message or None)


def _read_ending(span: RawSpan, fields: SpanFields) -> None:
    if fields.role is Role.MODEL and f"{_PREFIX}invocation_id" in span.attributes:
        fields.id = text(span.attributes, f"{_PREFIX}event_id")
        if span.ended and not (fields.usage or fields.finish or fields.reply):
            fields.set_error()  # ADK 2 leaves no other sign of a model's error
    if fields.role is not Role.TOOL:
        return
    if fields.result == {"result": _UNSPECIFIED}:
        fields.result = None
    if fields.id == _UNSPECIFIED:
        fields.id = None
    elif f"{_PREFIX}event_id" in span.attributes:
        result = get_members(fields.result)
        if is_placeholder(result) or is_refusal(result):
            fields.set_error(outcome=Outcome.WAITING if is_placeholder(result) else Outcome.BLOCKED)
        elif fields.tool == "exit_loop" and _is_typescript(span):
            fields.answer = ""
        elif fields.tool == "transfer_to_agent":
            fields.hands_to = str(get_members(fields.arguments).get("agentname", ""))
        if fields.error and fields.error.code == "TOOL_ERROR":  # says no more than the result does
            fields.error.code = fields.error.message = None


CONVENTION = Convention(
    markers=tuple(_PREFIX + name for name in ("invocation_id", "llm_request", "tool_call_args")),
    scope_prefixes=("gcp.vertex.agent", "openinference.instrumentation.google_adk"),
    names=AttributeNames(
        session=(f"{_PREFIX}session_id",),
        input=(f"{_PREFIX}llm_request",),
        arguments=(f"{_PREFIX}tool_call_args",),
        result=(f"{_PREFIX}tool_response",),
    ),
    before=_read_structure,
    after=_read_ending,
)
