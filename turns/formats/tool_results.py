"""Read a tool's result, whatever the source: remove its envelope, and detect a failure."""

import re
from typing import Any

from turns.formats.otlp.types import parsed
from turns.formats.shapes import fields

# The usual first words of a failure. The lines after them may be anything.
_ERROR_PREFIX = re.compile(
    r"\s*(?:Error:|Traceback \(most recent call last\)|<tool_use_error>|MCP error -?\d"
    r"|Error (?:executing|calling|running|invoking) |An error occurred while running the tool"
    r"|Tool (?:execution|call) failed|Failed to invoke [Tt]ool|Validation Error found:)"
)
# These also begin log files and documents, so they count only in a result of one line.
_ERROR_LINE = re.compile(
    r"\s*(?:(?:error|ERROR|Exception): |(?:\w{1,40}\.){0,8}[A-Z]\w{0,60}"
    r"(?:Error|Exception|Unavailable|NotFound|Timeout|Denied|Failed|Failure|Exceeded|Refused"
    r"|Forbidden|Unauthorized)(?:: |\(['\"]))[^\n]*\s*"
)
_VALUE_KEYS = ({"result"}, {"output"})  # frameworks put a bare return value under one of these


def is_tool_failure(result: Any) -> bool:
    """Return whether the decoded `result` reports a failure in a usual way."""
    result = unwrap_result(result)
    if isinstance(result, dict) and result.keys() in _VALUE_KEYS:
        (result,) = result.values()
        if isinstance(result, dict):
            return fields(result).get("iserror") is True
    if isinstance(result, str):
        return bool(_ERROR_PREFIX.match(result) or _ERROR_LINE.fullmatch(result))
    members = fields(result)
    status, error = members.get("status"), members.get("error")
    return (
        _is_error_value(error)
        or True in (members.get("iserror"), fields(members.get("result")).get("iserror"))
        or members.get("success") is False
        or (isinstance(status, str) and status.lower() == "error")
        or (bool(members.get("errormessage")) and status not in ("ok", "success"))
    )


def _is_error_value(error: Any) -> bool:
    """Return whether an `error` member reports a failure. A fraction or a count does not."""
    if type(error) in (int, float):
        return type(error) is int and (error < 0 or 400 <= error < 600)
    return bool(error) and not (isinstance(error, str) and error.lower() in ("none", "null"))


def unwrap_result(value: Any) -> Any:
    """Return `value` without the single text block or typed envelope that encloses it."""
    value = parsed(value)
    block = value[0] if isinstance(value, list) and len(value) == 1 else None
    if isinstance(block, dict) and (names := block.keys() - {"type"}) in ({"text"}, {"json"}):
        return parsed(block[names.pop()])
    if isinstance(value, dict) and value.keys() == {"type", "text"} and value["type"] == "text":
        return parsed(value["text"])
    if isinstance(value, dict) and value.keys() == {"type", "value"}:
        return value["value"]
    return value
