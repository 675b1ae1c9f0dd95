"""Read only the lines that were appended to a log whose splitter can resume."""

from collections.abc import Iterator

from turns.formats.detection import TextSplitter
from turns.formats.entries import Draft, Refusal
from turns.store.following.lines import Lines

_MARK_BYTES = 2**12


class LogTail:
    def __init__(self) -> None:
        self._splitter = TextSplitter()
        self._offset = self._line_count = 0
        self._marks = b"", b""

    def is_rewritten(self, lines: Lines) -> bool:
        return self._marks != self._read_marks(lines)

    def read(self, lines: Lines, is_closed: bool) -> Iterator[Draft | Refusal]:
        """Yield the drafts and refusals of the new lines. An unfinished last line waits."""
        start, line_count = self._offset, self._line_count
        end = lines.size if is_closed else lines.find_complete_end(start)
        if end <= start:
            return
        self._offset, self._line_count = end, line_count + lines.count(start, end)
        self._marks = self._read_marks(lines)
        file = lines.reader(b"", start, end)
        yield from self._splitter.split(file, lines.codec, first_line_number=line_count + 1)

    def _read_marks(self, lines: Lines) -> tuple[bytes, bytes]:
        head = lines.between(0, min(self._offset, _MARK_BYTES))
        return head, lines.between(self._offset - _MARK_BYTES, self._offset)
