"""OpenTelemetry's GenAI conventions, and the generic names that any span may have."""

from turns.formats.otlp.span_fields import SpanFields
from turns.formats.otlp.types import RawSpan, parsed, text
from turns.formats.semconv.convention import AttributeNames, Convention
from turns.formats.tool_results import unwrap_result
from turns.record.events import Role
from turns.record.outcomes import Outcome

_ROLES = {
    **dict.fromkeys(("invoke_agent", "agent", "agent_call"), Role.AGENT),
    **dict.fromkeys(("invoke_workflow", "invoke_swarm", "invoke_graph"), Role.WORKFLOW),
    **dict.fromkeys(("chat", "chat.completions", "chat.streaming_completions"), Role.MODEL),
    **dict.fromkeys(("text_completion", "text.completions", "completion"), Role.MODEL),
    **dict.fromkeys(("generate_content", "responses", "realtime_inference"), Role.MODEL),
    **dict.fromkeys(("call_llm", "llm_call", "acompletion"), Role.MODEL),
    **dict.fromkeys(("execute_tool", "tool_call"), Role.TOOL),
    **dict.fromkeys(("agent_step", "execute_event_loop_cycle"), Role.PASS),
    **dict.fromkeys(("embeddings", "embedding", "rerank"), Role.AUXILIARY),
    **dict.fromkeys(("guardrail", "apply_guardrail", "evaluation", "moderation"), Role.AUXILIARY),
}


def _read_structure(span: RawSpan, fields: SpanFields) -> None:
    attributes = span.attributes
    if fields.role is Role.WORKFLOW and "gen_ai.operation.name" in attributes:
        fields.has_stages = True
        fields.agent = fields.agent or text(attributes, "gen_ai.workflow.name", "gen_ai.agent.name")
        fields.agent = fields.agent or span.name.removeprefix("invoke_")
    elif attributes.get("mcp.method.name") == "tools/call" and fields.role is None:
        if fields.error and not span.serves:  # the framework's own span may not report `isError`
            fields.role, fields.tool = Role.TOOL, span.name.rpartition(" ")[2]
    elif fields.role is Role.TOOL:
        if span.serves and "mcp.method.name" in attributes:  # the server's side of a call
            fields.role = Role.OTHER
        elif attributes.get("gen_ai.transfer.mode") == "pass_control":
            fields.hands_to = text(attributes, "gen_ai.transfer.target.name") or ""


def _read_tool_events(span: RawSpan, fields: SpanFields) -> None:
    """Strands records a tool's arguments and result as span events."""
    if fields.role is not Role.TOOL:
        return
    events = dict(span.events)
    if fields.arguments is None:
        fields.arguments = parsed(events.get("gen_ai.tool.message", {}).get("content"))
    if fields.result is None:
        fields.result = unwrap_result(events.get("gen_ai.choice", {}).get("message"))
    if span.attributes.get("gen_ai.tool.status") == "error":
        fields.set_error()
    elif span.ended and events.keys() == {"gen_ai.tool.message"} and not fields.error:
        fields.set_error(outcome=Outcome.WAITING)  # an interrupted call has no result event


CONVENTION = Convention(
    kind_attribute="gen_ai.operation.name",
    kind_name_prefixes=("invoke_agent ", "invoke_workflow ", "execute_tool "),
    roles=_ROLES,
    names=AttributeNames(
        agent=("gen_ai.agent.name",),
        session=(
            *("gen_ai.conversation.id", "session.id", "gen_ai.session.id", "gen_ai.thread.id"),
            *("conversation.id", "conversation_id", "session_id", "thread_id"),
        ),
        user=("user.id", "enduser.id", "gen_ai.user.id", "user_id"),
        input=("gen_ai.input.messages", "gen_ai.prompt", "gen_ai.content.prompt", "input.value"),
        output=(
            *("gen_ai.output.messages", "gen_ai.completion", "gen_ai.content.completion"),
            *("gen_ai.output", "output.value"),
        ),
        flattened_input=("gen_ai.prompt",),
        flattened_output=("gen_ai.completion",),
        model=("gen_ai.response.model", "gen_ai.request.model"),
        provider=("gen_ai.provider.name", "gen_ai.system"),
        finish=(
            *("gen_ai.response.finish_reasons", "gen_ai.response.finish_reason"),
            *("gen_ai.response.stop_reason", "llm.response.finish_reason"),
            *("llm.response.stop_reason", "anthropic.response.stop_reason"),
            *("anthropic.message.stop_reason", "finish_reason", "stop_reason"),
        ),
        response_id=("gen_ai.response.id",),
        tool_definitions=("gen_ai.tool.definitions",),
        tool=("gen_ai.tool.name",),
        call_id=("gen_ai.tool.call.id",),
        arguments=("gen_ai.tool.call.arguments", "gen_ai.tool.args", "gen_ai.tool.input"),
        result=("gen_ai.tool.call.result", "gen_ai.tool.output"),
    ),
    before=_read_structure,
    after=_read_tool_events,
)
