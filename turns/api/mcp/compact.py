"""Keeps a reply small enough for a model's context, and says where it is cut."""

from typing import Any

import msgspec

from turns.formats import requests

MOST_CHARS = 60_000  # of all the texts in one reply
MOST_ITEMS = 100  # of one list
SHORTEST = 64  # characters that a text keeps however many there are, so ids and cursors stay whole


def compact(reply: dict[str, Any], max_chars: int) -> dict[str, Any]:
    """Leaves out what is null, and shortens long texts and lists."""
    plain, limit = msgspec.json.decode(msgspec.json.encode(reply)), max_chars
    while True:
        cutter = _Cutter(limit)
        short: dict[str, Any] = cutter.cut(plain)
        if cutter.kept <= MOST_CHARS or limit <= SHORTEST:
            break
        limit = max(limit // 2, SHORTEST)
    if cutter.cuts:
        advice = "To see more, raise max_chars or lower limit."
        short["cut"] = (
            f"{cutter.cuts} of its values had to be cut, texts at {limit} characters. {advice}"
        )
    return short


class _Cutter:
    def __init__(self, limit: int) -> None:
        self.limit, self.kept, self.cuts = limit, 0, 0

    def cut(self, value: Any) -> Any:
        match value:
            case dict():
                return {name: self.cut(each) for name, each in value.items() if each is not None}
            case list() if len(value) > MOST_ITEMS:
                self.cuts += 1
                return [*self.cut(value[:MOST_ITEMS]), f"[{len(value) - MOST_ITEMS} more items]"]
            case list():
                return [self.cut(each) for each in value]
            case str():
                self.kept += min(len(value), self.limit)
                if len(value) > self.limit:
                    self.cuts += 1
                    return f"{value[: self.limit]}… [{len(value) - self.limit} more characters]"
        return value


def as_text(value: Any) -> str | None:
    """Users' own JSON as one text, so that it is cut as a whole and keeps its nulls."""
    return None if value is None else requests.as_text(value)
