"""What passes between the runner and a model, in the same terms for every provider."""

from typing import Any

import msgspec

from turns.record.events import NO_USAGE, Usage


class _Value(msgspec.Struct, frozen=True, omit_defaults=True):
    pass


class CallRequest(_Value, frozen=True):
    """A call that a model asks for. `arguments` is text only where it wrote no JSON object."""

    id: str
    name: str
    arguments: dict[str, Any] | str = {}


class UserMessage(_Value, frozen=True, tag_field="role", tag="user"):
    """The caller's words, or the runner's feedback."""

    text: str
    feedback: bool = False


class ModelMessage(_Value, frozen=True, tag_field="role", tag="assistant"):
    text: str = ""
    calls: tuple[CallRequest, ...] = ()
    reasoning: str = ""
    echo: str = ""  # what its provider wants back with it, such as signatures


class ToolMessage(_Value, frozen=True, tag_field="role", tag="tool"):
    id: str
    name: str
    value: Any = None
    failed: bool = False


Message = UserMessage | ModelMessage | ToolMessage


class ToolSpec(_Value, frozen=True):
    name: str
    description: str
    parameters: dict[str, Any]  # a JSON schema


class Request(_Value, frozen=True):
    agent: str
    instructions: str
    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...] = ()


class Response(_Value, frozen=True):
    message: ModelMessage
    finish: str | None = None  # such as stop, tool_call, length or content_filter
    usage: Usage = NO_USAGE
    cache_written: int = 0  # input tokens that have a price of their own
    service_tier: str | None = None
    host: str | None = None  # of the model's server
