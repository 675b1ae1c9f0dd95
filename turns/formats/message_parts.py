"""Convert the content blocks of every provider's messages to `Part`s."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from turns.formats.adk_shapes import File, FunctionCall, FunctionResponse, Part, ServerTool
from turns.formats.otlp.types import items, members, parsed
from turns.formats.tool_results import unwrap_result

CALL_TYPES = frozenset(
    {"tool_call", "tool-call", "tool_use", "function", "function_call", "custom_tool_call"}
    | {"local_shell_call", "shell_call", "computer_call", "apply_patch_call"}
)
RESULT_TYPES = frozenset(
    {"tool_call_response", "tool-result", "tool-error", "tool_result", "function_call_result"}
    | {f"{call_type}_output" for call_type in CALL_TYPES}
)
# Items of the Responses API for tools that the provider runs. Each is a call with its result.
SERVER_ITEM_TYPES = frozenset(
    f"{name}_call"
    for name in ("web_search", "file_search", "code_interpreter", "image_generation", "mcp")
)
_SERVER_CALL_TYPES = ("server_tool_call", "server_tool_use", "mcp_tool_use")
# Some instrumentations list those tools as ordinary calls. The providers' ids tell them apart.
_SERVER_CALL_ID = re.compile(r"srvtoolu_|mcptoolu_|(?:ws|fs|ci|ig|mcp)_[0-9a-f]{16,}$")
_FILE_TYPES = ("blob", "file", "image", "audio", "video", "document", "input_file")
_THOUGHT_TYPES = ("reasoning", "thinking", "redacted_thinking", "compaction")

# Bedrock, Gemini, Genkit, Haystack and OpenInference name a block's type by its only key.
_CALL_KEYS = ("toolUse", "function_call", "functionCall", "toolRequest", "tool_call")
_RESULT_KEYS = (
    "toolResult",
    "function_response",
    "functionResponse",
    "toolResponse",
    "tool_call_result",
)
_ID_KEYS = ("call_id", "callId", "toolCallId", "toolUseId", "tool_use_id", "tool_call_id", "id")
_NAME_KEYS = ("name", "toolName", "tool_name")


def get_first(mapping: Mapping[str, Any], *keys: str) -> Any:
    """Return the value of the first of `keys` that is not None in `mapping`."""
    for key in keys:
        if (value := mapping.get(key)) is not None:
            return value
    return None


def parse_parts(content: Any) -> Iterator[Part]:
    """Yield the parts of `content`: a string, a block, or a list of either."""
    for block in content if isinstance(content, list) else [content]:
        if isinstance(block, dict):
            yield _parse_block(block)
        elif block is not None:
            yield Part(str(block))


def parse_call(call: dict[str, Any]) -> Part:
    call = members(call.get("tool_call")) or call
    call = call | members(get_first(call, "function", "custom", "payload"))
    name = get_first(call, *_NAME_KEYS) or str(call.get("type", "")).removesuffix("_call")
    arguments = parsed(get_first(call, "arguments", "input", "args", "action", "operation"))
    if str(name) in SERVER_ITEM_TYPES or _SERVER_CALL_ID.match(_get_id(call)):
        return Part(
            tool_call=ServerTool(_get_id(call), "", str(name).removesuffix("_call"), arguments)
        )
    return Part(function_call=FunctionCall(str(name), _get_id(call), arguments))


def parse_result(result: dict[str, Any]) -> Part:
    result = members(result.get("origin")) | result
    value = parsed(get_first(result, "response", "result", "output", "content", "error"))
    is_error = (
        True in (result.get("is_error"), result.get("isError"), result.get("error"))
        or result.get("status") == "error"
        or result.get("type") == "tool-error"
        or (isinstance(value, dict) and value.get("type") in ("error-text", "error-json"))
    )
    name = str(get_first(result, *_NAME_KEYS) or "")
    response = FunctionResponse(name, _get_id(result), unwrap_result(value), is_error=is_error)
    return Part(function_response=response)


def _get_id(block: dict[str, Any]) -> str:
    return str(get_first(block, *_ID_KEYS, "ref") or "")


def _parse_block(block: dict[str, Any]) -> Part:
    block_type = str(block.get("type", ""))
    if block_type == "text" and isinstance(text := get_first(block, "text", "content"), str):
        is_encoded_block = text.startswith('{"reasoningContent"') and members(text)
        return _parse_block(members(text)) if is_encoded_block else Part(text)
    if call := get_first(block, *_CALL_KEYS):
        return parse_call(members(call))
    if result := get_first(block, *_RESULT_KEYS):
        return parse_result(members(result))
    if block_type in CALL_TYPES:
        return parse_call(block)
    if block_type in RESULT_TYPES:
        return parse_result(block)
    if block.keys() - {"metadata"} == {"data"}:  # Genkit's structured output
        return Part(data=block["data"])
    if "message_content" in block:  # OpenInference's envelope
        return _parse_block(members(block["message_content"]))
    if server_part := _parse_server_tool(block, block_type):
        return server_part
    if file := _parse_file(block):
        return Part(inline_data=file)
    if thought := _get_thought(block):
        return Part(thought, thought=True)
    is_thought = block_type in _THOUGHT_TYPES or block.get("thought") is True
    is_thought = is_thought or "reasoningContent" in block
    value = get_first(block, "text", "content", "thinking", "refusal", "json")
    if is_thought and isinstance(value, str) and '"summary_text"' in value:
        value = parsed(value)
    if is_thought and isinstance(value, list):
        value = "".join(part.text for part in parse_parts(value))
    return Part(value or "", is_thought) if isinstance(value, str | None) else Part(data=value)


def _parse_server_tool(block: dict[str, Any], block_type: str) -> Part | None:
    """Return the call, the result, or both, of a tool that the provider ran inside its reply."""
    if block_type in _SERVER_CALL_TYPES:
        arguments = get_first(block, "server_tool_call", "input", "arguments")
        return Part(tool_call=ServerTool(_get_id(block), "", str(block.get("name")), arguments))
    if block_type == "server_tool_call_response" or block_type.endswith("_tool_result"):
        block = members(block.get("text")) or block  # OpenInference has the block as JSON
        result = get_first(block, "server_tool_call_response", "response", "content")
        return Part(tool_response=ServerTool(_get_id(block), response=result))
    if block_type not in SERVER_ITEM_TYPES:
        return None
    tool = ServerTool(
        _get_id(block),
        tool_name=str(block.get("name") or block_type.removesuffix("_call")),
        args=parsed(get_first(block, "arguments", "action", "queries", "code")),
        response=get_first(block, "output", "outputs", "results"),
    )
    if block.get("error") or block.get("status") == "failed":
        tool.response = {"error": block.get("error") or "failed"}
    return Part(tool_call=tool, tool_response=tool)


def _get_thought(block: dict[str, Any]) -> str:
    thought = get_first(block, "reasoningContent", "reasoning_content", "reasoning")
    for keys in (("reasoningText", "reasoning_text"), ("text",)):
        thought = get_first(thought, *keys) or thought if isinstance(thought, dict) else thought
    if isinstance(thought, str):
        return thought
    return "".join(part.text for part in parse_parts(items(block.get("summary"))))


def _parse_file(block: dict[str, Any]) -> File | None:
    source = block
    for _ in range(2):  # Bedrock and OpenInference nest the source twice
        keys = ("inline_data", "inlineData", "file_data", "fileData", "image_url", "image", "media")
        source = members(get_first(source, *keys, "file", "source")) or source
    media_type = get_first(source, "mime_type", "mimeType", "media_type", "mediaType")
    url = get_first(source, "url", "uri", "image_url", "file_uri", "fileUri", "file_url")
    data = get_first(source, "data", "content", "base64", "file_data")
    if block.get("type") in _FILE_TYPES and isinstance(data, str) and data.startswith("data:"):
        url = data
    if isinstance(url, str) and url.startswith("data:") and ";base64," in url:
        media_type, _, encoded = url.removeprefix("data:").partition(";base64,")
        return File(encoded, mime_type=media_type)
    data = data if media_type or block.get("type") == "blob" else None
    if not (isinstance(data, str) or isinstance(url, str)):
        return None
    return File(data and str(data), url and str(url), media_type and str(media_type))
