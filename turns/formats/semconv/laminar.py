"""Laminar, and Browser Use, which is traced with it."""

from turns.formats.adk_shapes import Part
from turns.formats.messages import USER, ChatMessage
from turns.formats.otlp.span_fields import SpanFields
from turns.formats.otlp.types import RawSpan, members, text
from turns.formats.semconv.convention import AttributeNames, Convention
from turns.record.events import Role

_PROPERTY_PREFIX = "lmnr.association.properties."


def _read_structure(span: RawSpan, fields: SpanFields) -> None:
    if fields.role is Role.CHAIN and span.name in ("agent.run", "agent.step"):
        fields.role = Role.AGENT if span.name == "agent.run" else Role.PASS
        fields.agent = "browser-use"
    elif fields.role is Role.CHAIN:
        _read_openai_agents_span(span, fields)


def _read_openai_agents_span(span: RawSpan, fields: SpanFields) -> None:
    """The SDK's spans have no type. The output of a task or a turn is its usage."""
    if span.name == "agents.turn":
        fields.role = Role.PASS
    elif span.name == "agents.task":
        fields.role = Role.OTHER
    elif (value := text(span.attributes, "lmnr.span.input") or "").startswith('{"name":'):
        settings = members(value)
        if "output_type" in settings and settings["name"] == span.name:
            fields.role, fields.agent = Role.AGENT, span.name


def _read_browser_use_content(span: RawSpan, fields: SpanFields) -> None:
    """Each request wraps the task in the browser's state, and each reply is one forced call."""
    if fields.role is Role.TOOL and members(fields.arguments).keys() == {"action", "params"}:
        fields.arguments = members(fields.arguments)["params"]
        if (result := members(fields.result)).get("is_done"):
            fields.answer, fields.error = result.get("extracted_content"), None
    if fields.role is not Role.MODEL:
        return
    if fields.request and not fields.reads_history:
        request_text = fields.request[0].text
        if "<user_request>" in request_text:
            task = request_text.partition("<user_request>")[2].partition("</user_request>")[0]
            task = task.rpartition("<follow_up_user_request>")[2].partition("</follow_up")[0]
            fields.request = [ChatMessage(USER, [Part(task.strip())])]
    for part in fields.reply.parts if fields.reply else ():
        if part.function_call and part.function_call.name == "AgentOutput":
            part.data, part.function_call = part.function_call.args, None


CONVENTION = Convention(
    kind_attribute="lmnr.span.type",
    roles={
        "default": Role.CHAIN,
        "llm": Role.MODEL,
        "tool": Role.TOOL,
        "evaluator": Role.AUXILIARY,
    },
    names=AttributeNames(
        session=(f"{_PROPERTY_PREFIX}session_id",),
        user=(f"{_PROPERTY_PREFIX}user_id",),
        input=("lmnr.span.input",),
        output=("lmnr.span.output",),
    ),
    before=_read_structure,
    after=_read_browser_use_content,
)
