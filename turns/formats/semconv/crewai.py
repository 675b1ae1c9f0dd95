"""What CrewAI adds to OpenInference. A task's description is the request."""

import re

from turns.formats.otlp.function_values import find_request
from turns.formats.otlp.span_fields import SpanFields
from turns.formats.otlp.types import RawSpan, items, members, text
from turns.formats.semconv.convention import Convention

_CREW_ID = re.compile(r"_[0-9a-f-]{36}$")  # an unnamed crew has a new one in each run


def _read_task(span: RawSpan, fields: SpanFields) -> None:
    attributes = span.attributes
    if span.name.endswith("._execute_core"):
        task = members(attributes.get("output.value"))
        fields.agent = text(attributes, "graph.node.id") or fields.agent
    elif span.name.endswith(".kickoff"):
        task = members(next(iter(items(attributes.get("crew_tasks"))), None))
        fields.agent = _CREW_ID.sub("", span.name.removesuffix(".kickoff"))
    else:
        return
    if request := find_request(task.get("description")):
        fields.request = [request]


CONVENTION = Convention(markers=("openinference.span.kind",), after=_read_task)
