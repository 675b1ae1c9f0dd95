"""The shapes of ADK's message parts, usage and actions, as far as they are read."""

from typing import Annotated, Any

import msgspec

from turns.formats.shapes import Shape
from turns.formats.usage import ReportedUsage, price_usage, read_response_usage
from turns.record.events import Usage

Count = Annotated[int, msgspec.Meta(ge=0, lt=2**40)]


class FunctionCall(Shape):
    name: str = ""
    id: str = ""
    args: Any = None


class FunctionResponse(Shape):
    name: str = ""
    id: str = ""
    response: Any = None
    parts: list[Part] = []  # media, such as a screenshot
    is_error: bool = False  # the message flags a failure, whatever `response` says


class ServerTool(Shape):
    """A call or the result of a tool that the model's provider runs, such as a web search."""

    id: str = ""
    tool_type: str = ""
    tool_name: str = ""
    args: Any = None
    response: Any = None

    @property
    def name(self) -> str:
        return self.tool_name or self.tool_type.lower()

    @property
    def ref(self) -> str:
        """A result has the call's type, but not its name."""
        return self.id or self.tool_type or "server tool"


class Transcription(Shape):
    text: str = ""


class File(Shape):
    data: str | None = None
    file_uri: str | None = None
    mime_type: str | None = None
    display_name: str | None = None


class Code(Shape):
    code: str = ""


class CodeResult(Shape):
    output: str = ""
    outcome: str = ""


class Part(Shape):
    text: str = ""
    thought: bool = False
    function_call: FunctionCall | None = None
    function_response: FunctionResponse | None = None
    inline_data: File | None = None
    file_data: File | None = None
    executable_code: Code | None = None
    code_execution_result: CodeResult | None = None
    data: Any = None  # A2A's structured part
    tool_call: ServerTool | None = None
    tool_response: ServerTool | None = None
    audio_transcription: Transcription | None = None


class Body(Shape):
    role: str = ""
    parts: list[Part] = []


class UsageMetadata(Shape):
    prompt_token_count: Count | None = None
    tool_use_prompt_token_count: Count | None = None
    candidates_token_count: Count | None = None
    thoughts_token_count: Count | None = None
    cached_content_token_count: Count | None = None
    total_token_count: Count | None = None
    prompt_tokens_details: Any = None
    candidates_tokens_details: Any = None
    cache_tokens_details: Any = None
    traffic_type: Any = None

    @property
    def reported(self) -> ReportedUsage:
        return read_response_usage(msgspec.structs.asdict(self))

    @property
    def usage(self) -> Usage:
        """The counts, marked as unpriced because the metadata names no model."""
        return price_usage(self.reported, None, None, None)


class Compaction(Shape):
    compacted_content: Body = msgspec.field(default_factory=Body)


class Actions(Shape):
    state_delta: dict[str, Any] = {}
    artifact_delta: dict[str, Any] = {}
    requested_tool_confirmations: dict[str, Any] = {}
    transfer_to_agent: str = ""
    escalate: bool = False
    skip_summarization: bool = False
    compaction: Compaction | None = None
    rewind_before_invocation_id: str = ""
