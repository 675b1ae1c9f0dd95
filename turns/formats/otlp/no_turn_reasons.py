"""Explain why the records of a trace made no turn."""

from collections.abc import Sequence

from turns.formats.otlp import parser
from turns.formats.otlp.types import RawLog, RawSpan, text
from turns.record.events import Role, Span

# The attributes in which conventions declare what a span is.
_KIND_ATTRIBUTES = (
    "openinference.span.kind",
    "gen_ai.operation.name",
    "langfuse.observation.type",
    "langsmith.span.kind",
    "mlflow.spanType",
    "mastra.span.type",
    "ai.operationId",
    "llm.request.type",
    "traceloop.span.kind",
)
_AUXILIARY_KINDS = {
    "embed": "embeddings",
    "evaluat": "evaluators",
    "guardrail": "guardrails",
    "rerank": "reranking",
    "retriev": "retrieval",
    "count_tokens": "token counts",
}


def explain_missing_turn(records: Sequence[RawSpan | RawLog]) -> str:
    """Return the reason in full sentences. `records` has one version of each span."""
    spans = [record for record in records if isinstance(record, RawSpan)]
    if not spans:
        return "Only log records have arrived so far. They make a turn once their spans arrive."
    sentences = [_describe_spans(spans)]
    roots = [span for span in spans if span.parent is None]
    if not roots:
        sentences.append("Its root span has not arrived, so later spans may still make a turn.")
    elif any(root.ended is None for root in roots):
        sentences.append("Its root span is still open, so later spans may still make a turn.")
    if any(span.dropped_attribute_count for span in spans):
        sentences.append("The sender dropped attributes: raise OTEL_ATTRIBUTE_COUNT_LIMIT.")
    return " ".join(sentences)


def _describe_spans(spans: Sequence[RawSpan]) -> str:
    kinds = {kind.lower() for span in spans if (kind := text(span.attributes, *_KIND_ATTRIBUTES))}
    labels = [label for stem, label in _AUXILIARY_KINDS.items() if any(stem in k for k in kinds)]
    if labels:
        return f"It has only {' and '.join(labels)}, and no agent run, model call or tool call."
    roles = {event.role for event in parser.read(spans).events if isinstance(event, Span)}
    if Role.AUXILIARY in roles:
        return "It has only auxiliary calls, such as embeddings, evaluators or guardrails."
    if kinds or roles - {Role.OTHER}:
        return "It has a framework's spans, but none is an agent run, model call or tool call."
    return "No span has the attributes of a known convention for agents, models or tools."
