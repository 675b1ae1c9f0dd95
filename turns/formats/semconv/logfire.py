"""Logfire's instrumentations of the providers' SDKs."""

from turns.formats.otlp.span_fields import SpanFields
from turns.formats.otlp.types import RawSpan, members, text
from turns.formats.semconv.convention import AttributeNames, Convention
from turns.record.events import Role

_MAX_SECONDS = 86_400


def _read_structure(span: RawSpan, fields: SpanFields) -> None:
    request = members(span.attributes.get("request_data"))
    fields.model = text(span.attributes, "gen_ai.response.model") or text(request, "model")
    if fields.role is None and fields.model:
        fields.role = Role.AUXILIARY if span.name.startswith("Embedding") else Role.MODEL


def _read_stream(span: RawSpan, fields: SpanFields) -> None:
    """A streamed call is a span that ends with the headers, then a log with the whole call."""
    attributes = span.attributes
    if fields.role is not Role.MODEL:
        return
    if span.name.startswith("streaming response from "):
        if isinstance(seconds := attributes.get("duration"), float) and 0 < seconds < _MAX_SECONDS:
            fields.elapsed_before_start = int(seconds * 1e9)
    elif (
        "async" in attributes and span.ended and not (fields.reply or fields.usage or fields.error)
    ):
        fields.role, fields.request = Role.OTHER, []


CONVENTION = Convention(
    markers=("request_data",),
    names=AttributeNames(input=("request_data",), output=("response_data",)),
    before=_read_structure,
    after=_read_stream,
)
