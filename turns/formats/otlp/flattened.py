"""Rebuild messages that are flattened into attributes such as `PREFIX.0.message.role`."""

from collections import defaultdict
from typing import Any

from turns.formats.otlp.types import Attributes
from turns.record import limits

_MAX_INDEX_DIGITS = 6


def read_flattened(attributes: Attributes, prefix: str, is_tail_only: bool = False) -> list[Any]:
    """Return the items under `prefix` in the order of their indexes, which may have gaps.

    If `is_tail_only`, decode just the messages that `parse_request_tail` needs.
    """
    start = len(prefix) + 1
    names_by_index: dict[str, list[str]] = defaultdict(list)
    for name in attributes:
        if name.startswith(prefix):
            names_by_index[name[start : name.find(".", start)]].append(name)
    values: list[Any] = []
    has_reply = False
    for index in sorted(filter(_is_index, names_by_index), key=int, reverse=True):
        item_prefix = f"{prefix}.{index}."
        role = attributes.get(f"{item_prefix}message.role") or attributes.get(f"{item_prefix}role")
        if is_tail_only and (role == "assistant" or (has_reply and role == "tool")):
            values += [] if has_reply else [{"role": role}]
            has_reply = True
            continue
        values.append(value := _nest(attributes, names_by_index[index], len(item_prefix)))
        if is_tail_only and role == "user" and _is_plain_text(value):
            break
    return values[::-1]


def _is_index(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) <= _MAX_INDEX_DIGITS


def _is_plain_text(value: dict[str, Any]) -> bool:
    message = value.get("message", value)
    content = message.get("content") if isinstance(message, dict) else None
    return isinstance(content, str) and content[:1] != "[" and "tool_call_id" not in message


def _nest(attributes: Attributes, names: list[str], prefix_length: int) -> Any:
    root: dict[str, Any] = {}
    for name in names:
        *path, leaf = name[prefix_length:].split(".", limits.NESTING // 4)
        node = root
        for key in path:
            if not isinstance(node.get(key), dict):
                node[key] = {}
            node = node[key]
        node.setdefault(leaf, attributes.get(name))
    return {key: _convert_lists(value) for key, value in root.items()}


def _convert_lists(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if node and all(map(_is_index, node)):
        return [_convert_lists(node[index]) for index in sorted(node, key=int)]
    return {key: _convert_lists(value) for key, value in node.items()}
