"""Braintrust's attributes, which its OpenTelemetry-based SDKs write."""

from turns.formats.otlp.span_fields import SpanFields
from turns.formats.otlp.types import RawSpan, members, text
from turns.formats.semconv.convention import AttributeNames, Convention
from turns.record.events import Role

_ROLES = {
    "llm": Role.MODEL,
    "tool": Role.TOOL,
    "score": Role.AUXILIARY,
    **dict.fromkeys(("task", "function"), Role.CHAIN),
}


def _read_structure(span: RawSpan, fields: SpanFields) -> None:
    kind = text(members(span.attributes.get("braintrust.span_attributes")), "type")
    fields.role = fields.role or _ROLES.get(kind or "")
    if fields.role is Role.MODEL:
        metadata = members(span.attributes.get("braintrust.metadata"))
        fields.model, fields.provider = text(metadata, "model"), text(metadata, "provider")
        fields.role = Role.AUXILIARY if "embed" in span.name.lower() else Role.MODEL


CONVENTION = Convention(
    kind_attribute="braintrust.span_attributes.type",
    markers=("braintrust.span_attributes", "braintrust.input_json"),
    roles=_ROLES,
    names=AttributeNames(
        input=("braintrust.input_json", "braintrust.input"),
        output=("braintrust.output_json", "braintrust.output"),
    ),
    before=_read_structure,
)
