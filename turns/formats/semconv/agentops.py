"""The AgentOps SDK: its decorators, and its instrumentations of frameworks."""

from turns.formats.otlp.span_fields import SpanFields
from turns.formats.otlp.types import RawSpan, members, text
from turns.formats.semconv.convention import AttributeNames, Convention
from turns.record.events import Role

_DECORATORS = ("entity", "tool", "agent", "workflow", "task", "operation")


def _read_structure(span: RawSpan, fields: SpanFields) -> None:
    data = next((event["error.data"] for _, event in span.events if "error.data" in event), None)
    if fields.error and (cause := text(members(data), "error")):
        fields.error.message = cause
    if span.name.startswith("tool_call."):  # it lists a call in the reply, and runs no tool
        fields.role = Role.OTHER
    elif fields.role in (Role.AGENT, Role.CHAIN):
        fields.agent = text(span.attributes, "agent.name", "operation.name")


CONVENTION = Convention(
    kind_attribute="agentops.span.kind",
    roles={
        "agent": Role.AGENT,
        "llm": Role.MODEL,
        "tool": Role.TOOL,
        "guardrail": Role.AUXILIARY,
        **dict.fromkeys(("session", "workflow", "task", "operation", "chain"), Role.CHAIN),
    },
    names=AttributeNames(
        input=tuple(f"agentops.{decorator}.input" for decorator in _DECORATORS),
        output=tuple(f"agentops.{decorator}.output" for decorator in _DECORATORS),
        tool=("tool.name", "operation.name"),
        arguments=("tool.parameters",),
        result=("tool.result",),
    ),
    before=_read_structure,
)
