"""OpenLLMetry (Traceloop): its decorators and association properties."""

from turns.formats.otlp.span_fields import SpanFields
from turns.formats.otlp.types import RawSpan, members, text
from turns.formats.semconv.convention import AttributeNames, Convention
from turns.record.events import Role
from turns.record.outcomes import asks_for_tools

_PROPERTY_PREFIX = "traceloop.association.properties."
_REQUEST_ROLES = {
    **dict.fromkeys(("chat", "completion"), Role.MODEL),
    **dict.fromkeys(("embedding", "rerank"), Role.AUXILIARY),
}


def _read_structure(span: RawSpan, fields: SpanFields) -> None:
    attributes = span.attributes
    request_role = _REQUEST_ROLES.get(text(attributes, "llm.request.type") or "")
    if request_role is Role.AUXILIARY or "gen_ai.operation.name" not in attributes:
        fields.role = fields.role if request_role is None else request_role
    fields.agent = text(attributes, "gen_ai.agent.name", f"{_PROPERTY_PREFIX}lc_agent_name")
    name = text(attributes, "traceloop.entity.name")
    if "gen_ai.workflow.nodes" in attributes:  # a subgraph's calls are beside it, not inside it
        fields.role = Role.OTHER
    elif name and name == text(attributes, f"{_PROPERTY_PREFIX}lc_agent_name"):
        fields.role = Role.AGENT if fields.role is Role.PASS else fields.role
    if fields.role is Role.TOOL:
        fields.tool = name
        inputs = members(attributes.get("traceloop.entity.input"))
        if "input_str" in inputs:  # all the arguments of LangChain's callback
            fields.arguments = inputs.get("inputs") or inputs["input_str"]
            fields.result = members(attributes.get("traceloop.entity.output")).get("output")
    elif fields.role is Role.AGENT or (fields.role is Role.CHAIN and not fields.agent):
        fields.agent = name or fields.agent


def _read_finish(span: RawSpan, fields: SpanFields) -> None:
    """A tool that OpenAI ran is left out of the reply, but gives the finish reason `tool_call`."""
    reply = fields.reply if span.name == "openai.response" else None
    if reply and reply.text and not reply.has_calls and asks_for_tools(fields.finish):
        fields.finish = None


CONVENTION = Convention(
    kind_attribute="traceloop.span.kind",
    markers=("traceloop.workflow.name", "llm.request.type", "gen_ai.workflow.nodes"),
    scope_prefixes=("opentelemetry.instrumentation.openai.v1",),
    roles={"workflow": Role.CHAIN, "task": Role.PASS, "agent": Role.AGENT, "tool": Role.TOOL},
    names=AttributeNames(
        session=(f"{_PROPERTY_PREFIX}thread_id", f"{_PROPERTY_PREFIX}session_id"),
        user=(f"{_PROPERTY_PREFIX}user_id",),
        input=("traceloop.entity.input",),
        output=("traceloop.entity.output",),
        call_id=(f"{_PROPERTY_PREFIX}lc_tool_call_id",),
    ),
    before=_read_structure,
    after=_read_finish,
)
