"""The arguments that a person is asked to approve, drawn so that they cannot pass for others."""

import json
import re
import unicodedata
from typing import Any

from django.utils.html import escape
from django.utils.safestring import SafeString

_STRING = re.compile(r'("(?:[^"\\]++|\\.)*+")')
_NOT_PLAIN = re.compile(r"[^ -~]")
# Unicode counts these as letters, marks or symbols, but they draw nothing.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\ufffc"
    "\U0001d159\U000e0100-\U000e01ef]"
)


def as_html(value: Any) -> SafeString:
    """The whole value as JSON, with a marked escape for each character that cannot be seen."""
    pieces = _STRING.split(json.dumps(value, ensure_ascii=False, indent=2))
    # Each string is isolated, so that right-to-left words cannot swap a name with its value.
    pieces[1::2] = (
        f'<bdi dir="ltr">{_NOT_PLAIN.sub(_visible, escape(each))}</bdi>' for each in pieces[1::2]
    )
    return SafeString("".join(pieces))


def _visible(match: re.Match[str]) -> str:
    character = match[0]
    if unicodedata.category(character)[0] not in "CZ" and not _BLANK.match(character):
        return character
    name = unicodedata.name(character, "an invisible character")
    return f'<mark title="{name}">{json.dumps(character)[1:-1]}</mark>'
