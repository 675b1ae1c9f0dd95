"""The OpenAI Agents SDK, as OpenInference and Logfire record it."""

from turns.formats.otlp.span_fields import SpanError, SpanFields
from turns.formats.otlp.types import RawSpan, members, text
from turns.formats.semconv.convention import AttributeNames, Convention
from turns.record.events import Role
from turns.record.outcomes import REJECTED, Outcome

_LOGFIRE_SCOPE = "logfire.openai_agents"
_JAVASCRIPT_SCOPE = "@arizeai/openinference-instrumentation-openai-agents"
_ROLES_BY_NAME_PREFIX = {
    "OpenAI Agents trace": Role.CHAIN,
    "Task: ": Role.CHAIN,
    "Agent run": Role.AGENT,
    "Turn ": Role.PASS,
    "Function: ": Role.TOOL,
    "Handoff: ": Role.TOOL,
    "Guardrail ": Role.AUXILIARY,
}


def _read_structure(span: RawSpan, fields: SpanFields) -> None:
    if span.scope == _LOGFIRE_SCOPE:
        _read_logfire_span(span, fields)
    elif fields.role is Role.CHAIN and span.name == "turn":
        fields.role = Role.PASS
    elif fields.role is Role.AGENT and not text(span.attributes, "agent.name", "graph.node.id"):
        fields.role = Role.CHAIN  # the SDK's trace, which may enclose several runs
    elif fields.role is Role.CHAIN and span.scope == _JAVASCRIPT_SCOPE:
        fields.is_framework_run = True
    elif span.name.startswith("handoff to "):
        fields.hands_to = span.name.removeprefix("handoff to ")
    if fields.hands_to is not None:
        fields.tool = f"transfer_to_{fields.hands_to.lower().replace(' ', '_')}"
    # With `stop_on_first_tool`, the result of a tool ends the run, and no span records an answer.
    fields.may_end_on_tool = fields.role is Role.AGENT


def _read_logfire_span(span: RawSpan, fields: SpanFields) -> None:
    attributes = span.attributes
    roles = (role for prefix, role in _ROLES_BY_NAME_PREFIX.items() if span.name.startswith(prefix))
    fields.role = next(roles, fields.role)
    fields.is_framework_run = span.name.startswith("Task: ")
    if fields.role in (Role.AGENT, Role.CHAIN):
        fields.agent = text(attributes, "name")
    elif fields.role is Role.TOOL:
        fields.tool, fields.hands_to = text(attributes, "name"), text(attributes, "to_agent")
    if (group_id := text(attributes, "group_id")) != "null":
        fields.set_stamp("session", group_id)
    if error := members(attributes.get("error")):
        fields.set_error(message=text(error, "message"))


def _read_ending(span: RawSpan, fields: SpanFields) -> None:
    message = (fields.error and fields.error.message) or ""
    if fields.role is Role.TOOL and "was manually rejected by user" in message:
        fields.error = SpanError(REJECTED, outcome=Outcome.BLOCKED)
    elif fields.role is Role.CHAIN and span.scope == _JAVASCRIPT_SCOPE:
        # The trace has copies of its first run's input and its last run's output.
        fields.request, fields.reply = [], None
    _detect_held_call(span, fields)


def _detect_held_call(span: RawSpan, fields: SpanFields) -> None:
    """The SDK also makes a span for a call that it only holds for approval."""
    if fields.role is not Role.TOOL or fields.error or fields.hands_to is not None:
        return
    if fields.result == "null" and span.scope == _LOGFIRE_SCOPE:
        fields.result = None
    fields.may_be_held = fields.arguments not in (None, "null") and fields.result is None


CONVENTION = Convention(
    scope_prefixes=(
        "openinference.instrumentation.openai_agents",
        _JAVASCRIPT_SCOPE,
        _LOGFIRE_SCOPE,
    ),
    names=AttributeNames(input=("raw_input", "input"), output=("response", "output")),
    before=_read_structure,
    after=_read_ending,
)
# OpenLLMetry, OpenLIT and AgentOps use their own conventions for the rest.
APPROVALS = Convention(
    scope_prefixes=(
        "opentelemetry.instrumentation.openai_agents",
        "openlit.instrumentation.openai_agents",
        "openai-agents",
    ),
    after=_detect_held_call,
)
