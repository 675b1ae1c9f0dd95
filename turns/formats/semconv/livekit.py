"""LiveKit Agents. A session's span encloses one run for each thing that the user says."""

from turns.formats.otlp.span_fields import SpanFields
from turns.formats.otlp.types import RawSpan, text
from turns.formats.semconv.convention import AttributeNames, Convention
from turns.record.events import Role
from turns.record.outcomes import Outcome


def _read_structure(span: RawSpan, fields: SpanFields) -> None:
    attributes = span.attributes
    if span.name == "agent_session":
        fields.set_stamp("session", text(attributes, "lk.job_id") or span.id)
    elif attributes.get("lk.function_tool.is_error") is True:
        fields.set_error()
    elif fields.role is Role.AGENT and attributes.get("lk.interrupted") is True:
        fields.set_error(outcome=Outcome.CANCELLED)


def _list_spellings(name: str) -> tuple[str, str]:
    """Newer versions put every attribute that has content under `lk.pii`."""
    return f"lk.pii.{name}", f"lk.{name}"


CONVENTION = Convention(
    scope_prefixes=("livekit-agents",),
    roles_by_span_name={
        "agent_session": Role.OTHER,
        "agent_turn": Role.AGENT,
        "llm_request": Role.MODEL,
        "function_tool": Role.TOOL,
    },
    names=AttributeNames(
        input=_list_spellings("user_input"),
        output=_list_spellings("response.text"),
        tool=("lk.function_tool.name",),
        call_id=("lk.function_tool.id",),
        arguments=_list_spellings("function_tool.arguments"),
        result=_list_spellings("function_tool.output"),
    ),
    before=_read_structure,
)
