"""LangSmith's OpenTelemetry exporter. Its content is in `gen_ai.prompt` and `gen_ai.completion`."""

from turns.formats.otlp.span_fields import SpanFields
from turns.formats.otlp.types import RawSpan, members
from turns.formats.semconv import langchain
from turns.formats.semconv.convention import AttributeNames, Convention
from turns.record.events import Role


def _read_structure(span: RawSpan, fields: SpanFields) -> None:
    langchain.read_metadata(span, fields, span.attributes, "langsmith.metadata.")
    output = members(span.attributes.get("gen_ai.completion")) if fields.role is Role.TOOL else {}
    if output.keys() == {"output"}:
        fields.result = output["output"]


CONVENTION = Convention(
    kind_attribute="langsmith.span.kind",
    roles={"chain": Role.CHAIN, "llm": Role.MODEL, "tool": Role.TOOL, "embedding": Role.AUXILIARY},
    names=AttributeNames(model=("langsmith.metadata.ls_model_name",)),
    before=_read_structure,
)
