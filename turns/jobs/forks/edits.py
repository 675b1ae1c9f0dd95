"""What a person changes in a fork, and the conversation that comes of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from turns.runner.endings import Refused
from turns.runner.policies.values import encoded
from turns.runner.transcript import Message, ModelMessage, ToolMessage
from turns.runner.values import as_json, well_formed


@dataclass(frozen=True, slots=True)
class Edit:
    value: Any  # a message's text, or a tool's result
    failed: bool = False  # the model is to take the result for an error


@dataclass(frozen=True, slots=True)
class Edits:
    instructions: str | None = None
    messages: Mapping[int, Edit] = field(default_factory=dict)  # by place, from 0
    added: str = ""  # a further message from the caller
    state: Mapping[str, Any] = field(default_factory=dict)
    model: str | None = None  # empty for the configured chain
    steps: int | None = None
    use_namesake: bool = False  # a registered agent of the same name runs the other calls


def edited(messages: list[Message], edits: Mapping[int, Edit], limit: int) -> list[Message]:
    changed = list(messages)
    for at, edit in edits.items():
        if not 0 <= at < len(messages):
            raise Refused(f"there is no message {at}; they count from 0 to {len(messages) - 1}")
        message, value = messages[at], checked(edit.value, f"message {at}", limit)
        if isinstance(message, ToolMessage):
            changed[at] = replace(message, value=value, failed=edit.failed)
        elif not isinstance(value, str):
            raise Refused(f"message {at} is no tool result, so it takes text")
        elif value.strip() or (isinstance(message, ModelMessage) and message.calls):
            changed[at] = replace(message, text=value)
        else:
            raise Refused(f"message {at} would be empty")
    return changed


def checked(value: Any, what: str, limit: int) -> Any:
    """A value from a person, as it can be stored."""
    if len(value if isinstance(value, str) else encoded(value).decode()) > limit:
        raise Refused(f"{what} is over {limit:,} characters")
    try:
        return well_formed(value) if isinstance(value, str) else as_json(value)
    except ValueError as error:
        raise Refused(f"{what} cannot be kept: {well_formed(str(error))[:200]}") from None
