"""MLflow Tracing. Its attribute values are JSON, strings included."""

from turns.formats.otlp.span_fields import SpanFields
from turns.formats.otlp.types import RawSpan, members
from turns.formats.semconv import langchain
from turns.formats.semconv.convention import AttributeNames, Convention
from turns.record.events import Role


def _read_structure(span: RawSpan, fields: SpanFields) -> None:
    langchain.read_metadata(span, fields, members(span.attributes.get("metadata")))
    if fields.role is Role.AGENT:
        fields.agent = fields.agent or span.name


CONVENTION = Convention(
    kind_attribute="mlflow.spanType",
    roles={
        "agent": Role.AGENT,
        "tool": Role.TOOL,
        **dict.fromkeys(("chat_model", "llm"), Role.MODEL),
        **dict.fromkeys(("chain", "workflow", "task", "unknown"), Role.CHAIN),
        **dict.fromkeys(("guardrail", "evaluator", "embedding", "reranker"), Role.AUXILIARY),
    },
    names=AttributeNames(
        session=("mlflow.trace.session",),
        user=("mlflow.trace.user",),
        input=("mlflow.spanInputs", "mlflow.chat.messages"),
        output=("mlflow.spanOutputs",),
        model=("mlflow.llm.model", "model"),
        provider=("mlflow.llm.provider",),
        tool_definitions=("mlflow.chat.tools",),
    ),
    before=_read_structure,
)
