"""MLflow traces, from `Trace.to_json`, `search_traces`, the CLI and the REST API."""

from typing import Any

from turns.formats.entries import Draft, Unreadable
from turns.formats.otlp.json_spans import parse_span
from turns.formats.otlp.types import RawSpan, items, members, parsed
from turns.formats.shapes import fields
from turns.formats.splitters import Splitter

FORMAT = "mlflow"

_METADATA_ATTRIBUTES = {"mlflow.trace.session": "session.id", "mlflow.trace.user": "user.id"}
_WORK_TYPES = ("AGENT", "LLM", "CHAT_MODEL", "TOOL")
_TAG_PREFIX = "mlflow.traceTag."


class MlflowSplitter(Splitter):
    def accepts(self, document: Any, members: dict[str, Any]) -> bool:
        info, _ = _find_trace(members)
        return "traceid" in info or "requestid" in info

    def add(self, location: str, document: Any) -> list[Draft]:
        return [Draft.of(FORMAT, location, document)]


def parse_spans(entry: Any) -> list[RawSpan]:
    info, records = _find_trace(fields(entry))
    if not records:
        raise Unreadable("the MLflow trace has no spans; export it with its span data")
    metadata = _to_mapping(info.get("tracemetadata") or info.get("requestmetadata"))
    attributes = {
        name: metadata[key] for key, name in _METADATA_ATTRIBUTES.items() if key in metadata
    }
    for key, value in _to_mapping(info.get("tags")).items():
        if not key.startswith("mlflow."):
            attributes[_TAG_PREFIX + key] = value
    spans = list(map(parse_span, records))
    has_work = any(parsed(span.attributes.get("mlflow.spanType")) in _WORK_TYPES for span in spans)
    for span in spans:
        if span.parent is None:
            span.attributes = attributes | dict(span.attributes)
            if not has_work and "mlflow.spanInputs" in span.attributes:
                # An exported trace is a request, even if its model calls were not traced.
                span.attributes |= {"mlflow.spanType": '"AGENT"'}
    return spans


def _find_trace(document: dict[str, Any]) -> tuple[dict[str, Any], list[Any]]:
    """Return the trace's info and its spans. A data frame's row has the trace as JSON text."""
    trace = fields(members(document.get("trace"))) or document
    info = fields(trace.get("info") or trace.get("traceinfo"))
    return info, items(fields(trace.get("data")).get("spans") or trace.get("spans"))


def _to_mapping(value: Any) -> dict[str, Any]:
    """The REST API of MLflow 2 lists keys and values."""
    if isinstance(value, list):
        return {str(pair.get("key")): pair.get("value") for pair in map(members, value)}
    return members(value)
