"""What Strands Agents for TypeScript adds to the GenAI conventions."""

from turns.formats.otlp.span_fields import SpanFields
from turns.formats.otlp.types import RawSpan
from turns.formats.semconv.convention import Convention
from turns.record.events import Role
from turns.record.outcomes import Outcome


def _read_tool_ending(span: RawSpan, fields: SpanFields) -> None:
    attributes = span.attributes
    if fields.role is not Role.TOOL or fields.error or not span.ended:
        return
    if fields.tool == "strands_structured_output":
        fields.answer = fields.result
    elif "gen_ai.input.messages" in attributes and "gen_ai.tool.status" not in attributes:
        fields.set_error(outcome=Outcome.WAITING)  # an interrupted call has no status


# The tracer's scope is named after the user's service, so it cannot identify the library.
CONVENTION = Convention(markers=("gen_ai.event.start_time",), after=_read_tool_ending)
