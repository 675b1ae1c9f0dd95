"""What pydantic-ai adds to the GenAI conventions."""

from turns.formats.adk_shapes import Part
from turns.formats.messages import ASSISTANT, ChatMessage, parse_message, parse_request_tail
from turns.formats.otlp.span_fields import SpanFields
from turns.formats.otlp.types import RawSpan, items, members, text
from turns.formats.semconv.convention import AttributeNames, Convention
from turns.record.events import Role
from turns.record.outcomes import Outcome


def was_skipped(result: object) -> bool:
    """Return whether `result` is for a call that was not run because it came with the answer."""
    return isinstance(result, str) and result.startswith(("Tool not executed", "Output tool not"))


def _read_approvals(span: RawSpan, fields: SpanFields) -> None:
    fields.has_span_per_call = fields.role is Role.MODEL and span.scope == "pydantic-ai"
    if "pydantic_ai.tool.deferral.name" in span.attributes:
        fields.set_error(outcome=Outcome.WAITING)
    for name, event in span.events:
        is_decision = name == "pydantic_ai.approval.decision"
        if is_decision and event.get("pydantic_ai.approval.approved") is False:
            fields.rejected_call_ids.append(text(event, "gen_ai.tool.call.id") or "")


def _read_run_result(span: RawSpan, fields: SpanFields) -> None:
    if fields.role is not Role.AGENT:
        return
    fields.may_end_on_tool = True  # an output tool, whose result is not recorded with content off
    # A structured answer is requested as a call, whose result is only in the run's last message.
    transcript = text(span.attributes, "pydantic_ai.all_messages") or ""
    ends_on_result = transcript.rfind('"tool_call_response"') > transcript.rfind('"assistant"')
    if ends_on_result and not fields.error:
        fields.request = [parse_message(message) for message in items(transcript)[-1:]]
    elif fields.error and not fields.request:  # a failed model call may not record its request
        tail = parse_request_tail(items(transcript))
        fields.request = [message for message in tail if message.is_from_user]
    result = text(span.attributes, "final_result")
    if {"calls", "approvals"} <= (deferred := members(result)).keys():
        held_calls = [*items(deferred["approvals"]), *items(deferred["calls"])]
        fields.held_call_ids = [str(members(call).get("tool_call_id")) for call in held_calls]
        fields.set_error(outcome=Outcome.WAITING)
    elif result:
        fields.reply = ChatMessage(ASSISTANT, [Part(result)])


CONVENTION = Convention(
    markers=("final_result", "pydantic_ai.all_messages", "pydantic_ai.root_conversation_id"),
    scope_prefixes=("pydantic-ai",),
    roles_by_span_name={"agent run": Role.AGENT},
    names=AttributeNames(
        agent=("gen_ai.agent.name", "agent_name"),
        # A delegated agent has a conversation id of its own.
        session=("pydantic_ai.root_conversation_id",),
        arguments=("tool_arguments",),
        result=("tool_response",),
    ),
    before=_read_approvals,
    after=_read_run_result,
)
