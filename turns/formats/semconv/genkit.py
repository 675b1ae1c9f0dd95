"""Genkit, in any of its languages."""

from turns.formats.otlp.span_fields import SpanError, SpanFields
from turns.formats.otlp.types import RawSpan, parsed, text
from turns.formats.semconv.convention import AttributeNames, Convention
from turns.record.events import Role
from turns.record.outcomes import Outcome


def _read_structure(span: RawSpan, fields: SpanFields) -> None:
    attributes = span.attributes
    name = text(attributes, "genkit:name")
    if attributes.get("genkit:type") == "flow":
        fields.role = Role.CHAIN
    elif attributes.get("genkit:type") == "util" and name == "generate":
        fields.role, fields.is_framework_run = Role.CHAIN, True
    elif fields.role is Role.AGENT:
        fields.agent = name
    elif fields.role is Role.TOOL:
        result = parsed(attributes.get("genkit:output"))
        is_wrapped = attributes.get(_SUBTYPE) == "tool.v2" and isinstance(result, dict)
        fields.result = result.get("output", result) if is_wrapped else result
    if "genkit:metadata:interrupt" in attributes:
        fields.error = SpanError(outcome=Outcome.WAITING)
    elif attributes.get("genkit:state") == "error":
        fields.set_error()


def _read_interrupt(span: RawSpan, fields: SpanFields) -> None:
    if fields.finish == "interrupted":  # a tool has stopped the run to ask a person
        fields.finish, fields.error = None, SpanError(outcome=Outcome.WAITING)


_SUBTYPE = "genkit:metadata:subtype"

CONVENTION = Convention(
    kind_attribute=_SUBTYPE,
    markers=("genkit:type",),
    roles={
        "model": Role.MODEL,
        "flow": Role.CHAIN,
        "agent": Role.AGENT,
        **dict.fromkeys(("tool", "tool.v2"), Role.TOOL),
        **dict.fromkeys(("embedder", "evaluator", "reranker"), Role.AUXILIARY),
    },
    names=AttributeNames(
        session=("genkit:sessionId", "genkit:metadata:agent:sessionId"),
        input=("genkit:input",),
        output=("genkit:output",),
        model=("genkit:name",),
        tool=("genkit:name",),
    ),
    before=_read_structure,
    after=_read_interrupt,
)
