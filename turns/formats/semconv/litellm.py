"""LiteLLM's `raw_gen_ai_request` span, which has the provider's request and response as `repr`s.

Its presets omit the finish reason, and write each call over the last on the caller's own span.
"""

from turns.formats.messages import find_request_messages, parse_request_tail, parse_response
from turns.formats.otlp.span_fields import SpanFields
from turns.formats.otlp.types import RawSpan, text
from turns.formats.python_repr import parse_repr
from turns.formats.semconv.convention import Convention
from turns.formats.usage import read_response_usage
from turns.record.events import Role


def _read_raw_call(span: RawSpan, fields: SpanFields) -> None:
    if span.name != "raw_gen_ai_request":
        return
    # The attributes are named `llm.PROVIDER.KEY`.
    body = {name.rpartition(".")[2]: value for name, value in span.attributes.items()}
    if not {"messages", "usage"} <= body.keys():
        return
    response = {
        key: parse_repr(body[key]) for key in ("choices", "content", "usage") if key in body
    }
    if not (usage := read_response_usage(response)):
        return
    fields.role, fields.usage = Role.MODEL, usage
    fields.model, fields.id = text(body, "model"), text(body, "id")
    fields.request = parse_request_tail(find_request_messages(body["messages"]))
    fields.reply = parse_response(response | {"stop_reason": body.get("stop_reason")})


def _drop_overwritten_calls(span: RawSpan, fields: SpanFields) -> None:
    """An earlier reply's flattened calls stay on the span, beside the last reply's text."""
    reply = parse_response(span.attributes.get("langfuse.observation.output"))
    if fields.role is Role.MODEL and reply and reply.text and not reply.has_calls:
        fields.reply = reply


CONVENTION = Convention(
    markers=("litellm.trace_id",),
    scope_prefixes=("litellm",),
    before=_read_raw_call,
    after=_drop_overwritten_calls,
)
