"""The base class of the splitters, which group a file's JSON documents into entries."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar

from turns.formats.entries import Draft, Refusal

CHARS_PER_RECORD = 8192


class Splitter(ABC):
    """Split the documents of one format. Each file gets its own instance."""

    # Whether `add` may be called after `finish`, so that a growing file is read only once.
    is_incremental: ClassVar[bool] = False

    held = 0  # the number of buffered records

    @classmethod
    def is_auxiliary_file(cls, path: Path) -> bool:
        """Return whether the producer keeps `path` beside its records, and it is not one."""
        return False

    @abstractmethod
    def accepts(self, document: Any, members: dict[str, Any]) -> bool:
        """Return whether `document` has this format. `members` is `shapes.fields(document)`."""

    @abstractmethod
    def add(self, location: str, document: Any, /) -> Iterable[Draft | Refusal]:
        """Buffer `document` and return the finished drafts. Raise Unreadable if it is invalid."""

    def finish(self) -> Iterable[Draft | Refusal]:
        """Return drafts for the buffered documents."""
        return ()

    def count_chars(self, char_count: int) -> None:
        """Count a long document as several records, which bounds the memory of the buffer."""
        self.held += char_count // CHARS_PER_RECORD
