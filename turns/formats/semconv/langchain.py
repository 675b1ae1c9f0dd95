"""What LangChain and LangGraph add, through whichever convention carries their metadata."""

import re

from turns.formats.otlp.span_fields import SpanFields
from turns.formats.otlp.types import Attributes, RawSpan, get_unquoted_text
from turns.record.events import Role

_CHAIN_NAME = re.compile(r"Runnable\w+|LangGraph$|AgentExecutor$|RetrievalQA|[A-Z]\w*Chain$")


def read_metadata(
    span: RawSpan, fields: SpanFields, metadata: Attributes, prefix: str = ""
) -> None:
    """Read the keys of `metadata` that begin with `prefix`."""

    def get_text(*keys: str) -> str | None:
        return get_unquoted_text(metadata, *(prefix + key for key in keys))

    agent = get_text("lc_agent_name")
    fields.agent = agent or fields.agent
    fields.set_stamp("session", get_text("thread_id", "session_id", "conversation_id"))
    fields.set_stamp("user", get_text("user_id"))
    if fields.role is Role.TOOL:
        fields.id = get_text("lc_tool_call_id", "tool_call_id")
    elif fields.role not in (Role.CHAIN, Role.AGENT):
        return
    elif agent == span.name:
        fields.role = Role.AGENT
    elif get_text("langgraph_node"):
        fields.role, fields.agent = Role.PASS, agent
    elif _CHAIN_NAME.match(span.name):
        fields.is_framework_run = True
