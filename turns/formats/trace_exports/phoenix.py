"""Phoenix spans, from its REST API and downloads, or as the rows of its spans data frame."""

from collections.abc import Iterator
from typing import Any

import msgspec

from turns.formats.otlp.json_spans import parse_span
from turns.formats.otlp.types import RawSpan
from turns.formats.shapes import fields
from turns.formats.trace_exports.splitter import TraceSplitter, check_array

FORMAT = "phoenix"

# Phoenix decodes these attributes, which OpenInference defines as JSON text.
_JSON_SUFFIXES = (
    *("metadata", "tool.parameters", "prompt_template.variables", "invocation_parameters"),
    *("json_schema", "function.arguments", "input.value", "output.value"),
)
_MISSING_VALUES = (None, "NaN", "NaT")  # of a data frame's empty cell


class PhoenixSplitter(TraceSplitter):
    format_id = FORMAT

    def accepts(self, document: Any, members: dict[str, Any]) -> bool:
        has_context = "spanid" in fields(members.get("context"))
        return "context.traceid" in members or (has_context and "spankind" in members)

    def get_trace_id(self, span: Any) -> str:
        return _convert_span(span).trace


def parse_spans(entry: Any) -> list[RawSpan]:
    return list(map(_convert_span, check_array(entry)))


def _convert_span(record: Any) -> RawSpan:
    columns = record if isinstance(record, dict) else {}
    columns = {name: value for name, value in columns.items() if value not in _MISSING_VALUES}
    context = {
        name.removeprefix("context."): columns[name]
        for name in columns
        if name.startswith("context.")
    }
    span = parse_span(columns | context)
    attributes = dict(span.attributes)
    for name, value in columns.items():
        if name.startswith("attributes."):
            attributes[name.removeprefix("attributes.")] = value
    flattened = dict(pair for name, value in attributes.items() for pair in _flatten(name, value))
    if (span_kind := fields(columns).get("spankind")) not in (None, "UNKNOWN"):
        flattened.setdefault("openinference.span.kind", span_kind)
    span.attributes = flattened
    return span


def _flatten(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict | list) and name.endswith(_JSON_SUFFIXES):
        yield name, msgspec.json.encode(value).decode()
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _flatten(f"{name}.{key}", item)
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        for index, item in enumerate(value):
            yield from _flatten(f"{name}.{index}", item)
    elif value is not None:
        yield name, value
