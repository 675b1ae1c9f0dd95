"""Recorded values in the form that a model or a tool was given them."""

from collections.abc import Iterable
from typing import Any

import msgspec

from turns.formats.requests import words
from turns.record.content import Content, Parts
from turns.record.events import message_of
from turns.record.turns import ToolCall
from turns.store import texts


class Values:
    """Loads some contents whole, in one query. A file stands by its name."""

    def __init__(self, project_id: int, contents: Iterable[Content]) -> None:
        digests = (content.digest for content in contents if content.kind != "file")
        self._loaded = texts.load(project_id, digests)

    def words(self, parts: Parts) -> str:
        return words(parts, lambda part: texts.whole_text(part, self._loaded))

    def value(self, content: Content | None) -> Any:
        if content is None:
            return None
        text = self.words((content,))
        return msgspec.json.decode(text) if content.kind == "json" else text

    def result(self, call: ToolCall) -> Any:
        if call.result or not call.error:
            return self.value(call.result)
        return {"error": self.words(message_of(call.error)) or call.error.code}
