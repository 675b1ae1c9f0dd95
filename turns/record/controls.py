"""Keeps a record's control characters from acting on a terminal that a document is printed to."""

import re
from typing import Any

import msgspec

_ALLOWED_IN_JSON = re.compile(b"\xc2([\x80-\x9f])")  # among them is CSI, which begins an escape
_IN_TEXT = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


def escaped(json: bytes) -> bytes:
    """The same JSON value, with each control character as an escape."""
    return _ALLOWED_IN_JSON.sub(lambda found: b"\\u00%02x" % ord(found[1]), json)


def printable_json(value: Any) -> str:
    return escaped(msgspec.json.encode(value)).decode()


def replaced(text: str) -> str:
    """Tabs and line ends stay."""
    return _IN_TEXT.sub("\ufffd", text)
