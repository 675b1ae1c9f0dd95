"""Decode the `repr` of Python values, which some producers record in place of JSON."""

import re
from typing import Any

_MAX_TOKENS = 100_000
_MAX_DEPTH = 32
_START = re.compile(r"\[?(?:\{'|[A-Z]\w*\(\s*\w+=)|\w+=(?:['\"\[]|None\b)")
_TOKEN = re.compile(
    r"""[\s,:]*+(?:(?P<string>'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+")|(?P<keyword>\w++)="""
    r"|(?P<open>[\[{]|[\w.]*+\()|(?P<close>[\]})])|(?P<opaque><[^<>]*+>)|(?P<word>[\w.+-]++))"
)
_ESCAPE = re.compile(r"\\(?:x([0-9a-f]{2})|u([0-9a-f]{4})|U(000[0-9a-f]{5})|(.))")
_ESCAPED_CHARACTERS = {"n": "\n", "r": "\r", "t": "\t"}
_CONSTANTS = {"None": None, "True": True, "False": False}
_NUMBER = re.compile(r"-?[0-9]{1,18}(\.[0-9]{1,20})?")


class _Keyword(str):
    """The name of a keyword argument."""

    __slots__ = ()


def parse_repr(value: Any) -> Any:
    """Return the dict or list that the string `value` is the `repr` of, or else `value` itself.

    An object becomes a dict of its keyword arguments. Nothing is evaluated.
    """
    if not (isinstance(value, str) and _START.match(value)):
        return value
    stack: list[tuple[str, list[Any]]] = [("(", [])]
    offset = 0
    for _ in range(_MAX_TOKENS):
        if not (match := _TOKEN.match(value, offset)) or len(stack) > _MAX_DEPTH:
            break
        kind, offset = str(match.lastgroup), match.end()
        if kind == "open":
            stack.append((match[kind], []))
        elif kind != "close":
            stack[-1][1].append(_decode_token(kind, match[kind]))
        elif len(stack) > 1:
            container = _build_container(*stack.pop())
            stack[-1][1].append(container)
        else:
            return value
    if len(stack) > 1 or value[offset:].strip():
        return value
    result = _build_container(*stack[0])
    if isinstance(result, list):
        return result[0] if len(result) == 1 else value
    return result


def _decode_token(kind: str, token: str) -> Any:
    if kind == "string":
        return _ESCAPE.sub(_decode_escape, token[1:-1])
    if kind == "keyword":
        return _Keyword(token)
    if kind == "opaque":  # such as the enum member `<Role.USER: 'user'>`
        return token.split("'")[1] if token.endswith("'>") else token
    if number := _NUMBER.fullmatch(token):
        return float(token) if number[1] else int(token)
    return _CONSTANTS.get(token, token)


def _decode_escape(match: re.Match[str]) -> str:
    if character := match[4]:
        return _ESCAPED_CHARACTERS.get(character, character)
    code_point = int(match[1] or match[2] or match[3], 16)
    return "\ufffd" if not code_point or 0xD800 <= code_point <= 0xDFFF else chr(code_point)


def _build_container(opening: str, values: list[Any]) -> Any:
    if opening != "{" and not (values and isinstance(values[0], _Keyword)):
        return [str(value) if isinstance(value, _Keyword) else value for value in values]
    pairs = zip(values[::2], values[1::2], strict=False)
    return {str(key): str(item) if isinstance(item, _Keyword) else item for key, item in pairs}
