"""The Vercel AI SDK up to version 6. Later versions follow the GenAI conventions."""

from turns.formats.messages import ASSISTANT, parse_message
from turns.formats.otlp.span_fields import SpanFields
from turns.formats.otlp.types import RawSpan, items, members, text
from turns.formats.semconv.convention import AttributeNames, Convention
from turns.record.events import Role

_METADATA_PREFIX = "ai.telemetry.metadata."
_FUNCTIONS = ("generatetext", "generateobject", "streamtext", "streamobject")


def _read_reply(span: RawSpan, fields: SpanFields) -> None:
    attributes = span.attributes
    if fields.role is Role.MODEL:
        reply = {
            "content": text(attributes, "ai.response.text", "ai.response.object"),
            "tool_calls": attributes.get("ai.response.toolCalls"),
            "reasoning": text(attributes, "ai.response.reasoning"),
        }
        fields.reply = parse_message(reply, ASSISTANT)
    elif fields.role is Role.AGENT:  # another run may continue from its last step's calls
        calls = map(members, items(attributes.get("ai.response.toolCalls")))
        fields.held_call_ids = [text(call, "toolCallId") or "" for call in calls]


CONVENTION = Convention(
    kind_attribute="ai.operationId",
    roles={
        "ai.toolcall": Role.TOOL,
        **{f"ai.{name}": Role.AGENT for name in _FUNCTIONS},
        **{
            f"ai.{name}.do{verb}": Role.MODEL
            for name in _FUNCTIONS
            for verb in ("generate", "stream")
        },
        **dict.fromkeys(("ai.embed", "ai.embedmany"), Role.OTHER),
        **dict.fromkeys(("ai.embed.doembed", "ai.embedmany.doembed"), Role.AUXILIARY),
    },
    names=AttributeNames(
        agent=("ai.telemetry.functionId",),
        session=(f"{_METADATA_PREFIX}sessionId", f"{_METADATA_PREFIX}threadId"),
        user=(f"{_METADATA_PREFIX}userId",),
        input=("ai.prompt.messages",),
        model=("ai.response.model", "ai.model.id"),
        provider=("ai.model.provider",),
        finish=("ai.response.finishReason",),
        response_id=("ai.response.id",),
        tool_definitions=("ai.prompt.tools",),
        tool=("ai.toolCall.name",),
        call_id=("ai.toolCall.id",),
        arguments=("ai.toolCall.args",),
        result=("ai.toolCall.result",),
    ),
    before=_read_reply,
)
