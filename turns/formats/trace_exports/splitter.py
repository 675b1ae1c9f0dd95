"""Group the spans of an export by trace."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

from turns.formats.entries import Draft, Refusal, Unreadable
from turns.formats.otlp.json_spans import SPANS_HELD
from turns.formats.splitters import Splitter


class TraceSplitter(Splitter):
    """Split a format whose documents may each be one span. An entry is an array of those."""

    format_id: ClassVar[str]

    def __init__(self) -> None:
        self._traces: dict[str, list[Any]] = {}

    @abstractmethod
    def get_trace_id(self, span: Any) -> str:
        """Raise Unreadable if `span` is invalid."""

    def add(self, location: str, document: Any) -> Iterator[Draft | Refusal]:
        trace_id = self.get_trace_id(document)
        if trace_id not in self._traces and self.held >= SPANS_HELD:
            yield from self.finish()
        self._traces.setdefault(trace_id, []).append(document)
        self.held += 1

    def finish(self) -> Iterator[Draft]:
        for trace_id, spans in self._traces.items():
            yield Draft.of(self.format_id, f"trace {trace_id[:36]}", spans)
        self._traces, self.held = {}, 0


def check_array(entry: Any) -> list[Any]:
    if not isinstance(entry, list):
        raise Unreadable("an entry of spans must be an array")
    return entry
