"""The Codex CLI. Its spans give the structure of a turn, and its log records the content."""

from turns.formats.codex.results import is_failed_output, is_rejected_output
from turns.formats.messages import ASSISTANT, USER
from turns.formats.otlp.function_values import parse_text
from turns.formats.otlp.span_fields import SpanError, SpanFields
from turns.formats.otlp.types import Attributes, RawSpan, count, parsed, text
from turns.formats.semconv.convention import AttributeNames, Convention
from turns.formats.usage import read_span_usage
from turns.record.events import Role
from turns.record.outcomes import REJECTED, Outcome

_DENIALS = ("denied", "denied_with_network_policy_deny", "timed_out", "abort")


def _read_span(span: RawSpan, fields: SpanFields) -> None:
    attributes = span.attributes
    if fields.role is Role.AGENT:
        fields.agent = "codex"
        fields.set_stamp("session", text(attributes, "thread.id"))
    elif "tool_name" in attributes and "call_id" in attributes:
        fields.role = Role.TOOL
        if attributes.get("aborted") in (True, "true"):
            fields.set_error(outcome=Outcome.CANCELLED)
    elif "gen_ai.usage.input_tokens" in attributes:  # the last event of a response's stream
        fields.role, fields.describes = Role.OTHER, Role.MODEL
        fields.usage = read_span_usage(attributes)


def _read_prompt_log(attributes: Attributes, fields: SpanFields) -> None:
    fields.describes = Role.AGENT
    fields.request = list(filter(None, [parse_text(attributes.get("prompt"), USER)]))


def _read_response_log(attributes: Attributes, fields: SpanFields) -> None:
    fields.describes, fields.reply = Role.MODEL, parse_text(attributes.get("response"), ASSISTANT)


def _read_request_log(attributes: Attributes, fields: SpanFields) -> None:
    status_code = count(attributes, "http.response.status_code") or 0
    if (message := text(attributes, "error.message")) or status_code >= 400:
        fields.describes = Role.MODEL
        fields.set_error(str(status_code) if status_code >= 400 else None, message)


def _read_result_log(attributes: Attributes, fields: SpanFields) -> None:
    fields.describes, fields.tool = Role.TOOL, text(attributes, "tool_name")
    fields.arguments = parsed(attributes.get("arguments"))
    fields.result = parsed(attributes.get("output"))
    if is_rejected_output(fields.result):
        fields.error = SpanError(REJECTED, outcome=Outcome.BLOCKED)
    elif attributes.get("success") in (False, "false") or is_failed_output(fields.result):
        fields.set_error()


def _read_decision_log(attributes: Attributes, fields: SpanFields) -> None:
    if attributes.get("decision") in _DENIALS:
        fields.describes, fields.error = Role.TOOL, SpanError(REJECTED, outcome=Outcome.BLOCKED)


LOG_READERS = {
    "codex.user_prompt": _read_prompt_log,
    "codex.agent_response": _read_response_log,
    "codex.api_request": _read_request_log,
    "codex.tool_result": _read_result_log,
    "codex.tool_decision": _read_decision_log,
}

CONVENTION = Convention(
    scope_prefixes=("codex",),
    roles_by_span_name={"session_task.turn": Role.AGENT, "try_run_sampling_request": Role.MODEL},
    names=AttributeNames(model=("model",), tool=("tool_name",), call_id=("call_id",)),
    before=_read_span,
)
