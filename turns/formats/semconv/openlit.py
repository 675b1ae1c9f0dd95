"""What OpenLIT adds to the GenAI conventions."""

from turns.formats.otlp.span_fields import SpanFields
from turns.formats.otlp.types import RawSpan, text
from turns.formats.semconv.convention import Convention
from turns.record.events import Role


def _read_structure(span: RawSpan, fields: SpanFields) -> None:
    """A framework's run is labelled as a workflow, and each of its steps as an agent."""
    if span.scope.endswith(".langgraph"):
        if fields.role is Role.AGENT:
            fields.role = Role.PASS
        elif fields.role is Role.WORKFLOW:
            name = span.name.removeprefix("invoke_workflow ").removesuffix(" stream")
            fields.role, fields.agent = Role.AGENT, name
    elif span.scope.endswith(".langchain") and fields.role is Role.AGENT:
        fields.role, fields.is_framework_run = Role.CHAIN, True
    elif span.scope.endswith(".openai_agents"):
        if fields.role is Role.WORKFLOW:
            fields.role = Role.CHAIN
        elif fields.role is Role.AGENT and "gen_ai.agent.name" not in span.attributes:
            fields.role = Role.OTHER


def _read_content(span: RawSpan, fields: SpanFields) -> None:
    if fields.role is Role.PASS:
        fields.agent = None
    if fields.role is Role.MODEL and fields.reply:
        # A Responses API message has the item ids of its calls, and the span has the call ids.
        calls = [part.function_call for part in fields.reply.parts if part.function_call]
        call_ids = (text(span.attributes, "gen_ai.tool.call.id") or "").split(", ")
        for call, call_id in zip(calls, call_ids, strict=False):
            call.id = call_id if call_id and call.id.startswith("fc_") else call.id


CONVENTION = Convention(scope_prefixes=("openlit.",), before=_read_structure, after=_read_content)
