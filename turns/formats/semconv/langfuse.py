"""The Langfuse SDKs."""

from turns.formats.messages import get_finish_reason
from turns.formats.otlp.span_fields import SpanError, SpanFields
from turns.formats.otlp.types import RawSpan, text
from turns.formats.semconv import langchain
from turns.formats.semconv.convention import AttributeNames, Convention
from turns.record.events import Role
from turns.record.outcomes import Outcome

_PREFIX = "langfuse.observation."


def _read_structure(span: RawSpan, fields: SpanFields) -> None:
    attributes = span.attributes
    langchain.read_metadata(span, fields, attributes, f"{_PREFIX}metadata.")
    if fields.role is Role.AGENT:
        fields.agent = fields.agent or text(attributes, "gen_ai.agent.name") or span.name
    fields.is_root = attributes.get("langfuse.internal.is_app_root") is True
    message = text(attributes, f"{_PREFIX}status_message")
    if (message or "").startswith(("GraphInterrupt", "NodeInterrupt", "(Interrupt(")):
        fields.error = SpanError(outcome=Outcome.WAITING)
    elif attributes.get(f"{_PREFIX}level") == "ERROR":
        fields.set_error(message=message)


def _read_response_status(span: RawSpan, fields: SpanFields) -> None:
    """The JavaScript SDK copies these members of a Responses API response to the metadata."""
    if fields.role is Role.MODEL:
        names = ("status", "incomplete_details")
        response = {name: span.attributes.get(f"{_PREFIX}metadata.{name}") for name in names}
        fields.finish = get_finish_reason(response) or fields.finish


CONVENTION = Convention(
    kind_attribute=f"{_PREFIX}type",
    markers=("langfuse.session.id", "langfuse.user.id", f"{_PREFIX}input", "langfuse.trace.input"),
    roles={
        "agent": Role.AGENT,
        "generation": Role.MODEL,
        "tool": Role.TOOL,
        **dict.fromkeys(("span", "chain"), Role.CHAIN),
        **dict.fromkeys(("guardrail", "evaluator", "embedding"), Role.AUXILIARY),
    },
    names=AttributeNames(
        session=("langfuse.session.id",),
        user=("langfuse.user.id",),
        input=(f"{_PREFIX}input", "langfuse.trace.input"),
        output=(f"{_PREFIX}output", "langfuse.trace.output"),
        model=(f"{_PREFIX}model.name",),
        settings=(f"{_PREFIX}model.parameters",),
    ),
    before=_read_structure,
    after=_read_response_status,
)
