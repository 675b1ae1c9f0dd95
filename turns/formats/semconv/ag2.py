"""What AG2 adds to the GenAI conventions."""

from turns.formats.otlp.span_fields import SpanFields
from turns.formats.otlp.types import RawSpan
from turns.formats.semconv.convention import Convention
from turns.record.events import Role


def _read_structure(span: RawSpan, fields: SpanFields) -> None:
    """Before version 1, an agent's span is one reply, and another agent runs the tools in it."""
    attributes = span.attributes
    if fields.role is Role.AGENT and "gen_ai.input.messages" in attributes:
        fields.may_end_on_tool = True
        if str(attributes.get("gen_ai.output.messages")).startswith('[{"role": "tool"'):
            fields.role = Role.OTHER


CONVENTION = Convention(markers=("ag2.span.type",), before=_read_structure)
