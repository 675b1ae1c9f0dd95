"""What is different in an eval sample: no write is carried out, and its shelf is its own."""

from typing import Any

import msgspec

from turns.runner.transcript import CallRequest, ToolMessage
from turns.runner.values import as_json

Lists = dict[str, list[Any]]

UNTOLD = {"status": "ok"}


class Sample(msgspec.Struct, omit_defaults=True):
    write_results: dict[str, Any] = {}  # by tool
    added: Lists = {}  # to the shelf, in this turn

    def stand_in(self, request: CallRequest) -> ToolMessage:
        return ToolMessage(request.id, request.name, self.write_results.get(request.name, UNTOLD))


class OwnShelf:
    """Begins empty, and lasts as long as the sample's thread."""

    def __init__(self, earlier: Lists, sample: Sample) -> None:
        self._earlier, self._added = earlier, sample.added

    def read(self, name: str) -> list[Any]:
        return list(as_json([*self._earlier.get(name, ()), *self._added.get(name, ())]))

    def add(self, name: str, value: Any) -> None:
        self._added.setdefault(name, []).append(as_json(value))

    def whole(self) -> Lists:
        return {name: self.read(name) for name in self._earlier | self._added}
