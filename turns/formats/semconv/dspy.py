"""What DSPy adds to OpenInference. Its adapters have the model write named fields as text."""

import re

from turns.formats.adk_shapes import Part
from turns.formats.otlp.span_fields import SpanFields
from turns.formats.otlp.types import RawSpan
from turns.formats.semconv.convention import Convention
from turns.record.events import Role

_FIELD_HEADER = re.compile(r"^(?:\[\[ ## (\w+) ## \]\]|<(\w+)>)$", re.MULTILINE)
_REASONING_FIELDS = ("reasoning", "plan", "next_thought")


def _read_content(span: RawSpan, fields: SpanFields) -> None:
    if fields.role is Role.TOOL:
        fields.tool = fields.tool or span.name.rpartition(".")[0]  # `NAME.__call__`
    elif fields.role is Role.MODEL and fields.reply:
        fields.reply.parts = [each for part in fields.reply.parts for each in _split_fields(part)]


def _split_fields(part: Part) -> list[Part]:
    """Separate the reasoning from the output fields, which keep their names if they are several."""
    preamble, *pieces = _FIELD_HEADER.split(part.text)
    if part.thought or preamble.strip() or not pieces:
        return [part]
    thoughts, outputs = [], []
    for chat_name, xml_name, body in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
        name = chat_name or xml_name
        value = body.strip().removesuffix(f"</{name}>").strip()
        if name in _REASONING_FIELDS:
            thoughts.append(Part(value, thought=True))
        elif value:
            outputs.append((name, value))
    lines = (f"{name}: {value}" if len(outputs) > 1 else value for name, value in outputs)
    return [*thoughts, Part("\n".join(lines))]


CONVENTION = Convention(scope_prefixes=("openinference.instrumentation.dspy",), after=_read_content)
