"""What AgentScope adds to the GenAI conventions."""

from turns.formats.otlp.span_fields import SpanFields
from turns.formats.otlp.types import RawSpan, items, members
from turns.formats.semconv.convention import Convention
from turns.record.events import Role
from turns.record.outcomes import Outcome

_PENDING_ATTRIBUTES = (
    "agentscope.agent.hitl_pending_tools",
    "agentscope.agent.external_execution_pending_tools",
)


def _read_states(span: RawSpan, fields: SpanFields) -> None:
    if any(items(span.attributes.get(name)) for name in _PENDING_ATTRIBUTES):
        fields.set_error(outcome=Outcome.WAITING)
    if fields.role is Role.TOOL and {"state", "content"} <= members(fields.result).keys():
        envelope = members(fields.result)
        texts = [members(block).get("text") for block in items(envelope["content"])]
        fields.result = texts[0] if len(texts) == 1 and texts[0] else envelope["content"]
        if envelope["state"] in ("error", "interrupted", "denied"):
            fields.set_error()


CONVENTION = Convention(scope_prefixes=("agentscope",), after=_read_states)
