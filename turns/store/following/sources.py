"""A followed path or pipe. Asking one for its news costs two `stat` calls while it is idle."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO, NamedTuple

from turns.formats import detection
from turns.formats.databases import opening, stores
from turns.formats.entries import Draft, Refusal
from turns.store.following.lines import Lines
from turns.store.following.log_tail import LogTail
from turns.store.following.seen import Seen
from turns.store.following.window import Window

# A file is read once more after being still for this long, since a write may leave its size and
# time as they were. Only then is a store or a binary file held to be damaged and not half written.
REST_S = 1.0


class _Status(NamedTuple):
    inode: int
    size: int
    modified: float


class TextReader:
    """Read a growing text file by its new lines if its format allows, or else by a window."""

    def __init__(self, seen: Seen) -> None:
        self._window = Window(seen)
        self._tail: LogTail | None = None

    def read(self, lines: Lines, is_closed: bool) -> Iterator[Draft | Refusal]:
        if self._tail is None or self._tail.is_rewritten(lines):
            is_log = detection.TextSplitter().is_incremental(lines.read_first_line())
            self._tail = LogTail() if is_log else None
        return (self._tail or self._window).read(lines, is_closed)


class File:
    """A path, whatever comes to be there: text, a store, or a file that is only read whole."""

    is_over = False

    def __init__(self, path: Path, seen: Seen) -> None:
        self._path, self._log = path, opening.beside(path, "-wal")
        self._text_reader, self._store = TextReader(seen), stores.Store()
        self._status: _Status | None = None
        self._log_status: _Status | None = None
        self._changed = 0.0
        self._has_rested = False

    def news(self) -> Iterator[Draft | Refusal]:
        before, status, log = self._status, _status(self._path), _status(self._log)
        if (status, log) != (before, self._log_status):
            self._status, self._log_status, self._changed = status, log, time.monotonic()
            modified = max((each.modified for each in (status, log) if each), default=0)
            self._has_rested = time.time() - modified > REST_S
        elif self._has_rested or time.monotonic() - self._changed < REST_S:
            return
        else:
            self._has_rested = True
        if before and not (status and status.inode == before.inode):
            yield from self._rest_of_rotated(before.inode)
        if status:
            yield from self._read(self._path)

    def _rest_of_rotated(self, inode: int) -> Iterator[Draft | Refusal]:
        """What was written between the last look and the file's renaming."""
        with suppress(OSError):
            for other in self._path.resolve().parent.iterdir():
                if (status := _status(other)) and status.inode == inode and other.is_file():
                    yield from self._read(other)
                    return

    def _read(self, path: Path) -> Iterator[Draft | Refusal]:
        if opening.is_database(path):
            for item in self._store.read(opening.in_place(path)):
                if isinstance(item, Draft) or item.place or self._has_rested:
                    yield item
                if item is stores.LOCKED:
                    self._has_rested = False
            return
        with path.open("rb") as file:
            lines = Lines(file)
            if lines.is_text:
                yield from self._text_reader.read(lines, is_closed=False)
            else:
                items = detection.split_file(lines.reader(b"", 0, lines.size))
                yield from (item for item in items if isinstance(item, Draft) or self._has_rested)


class Pipe:
    """Standard input or a named pipe, gathered in a nameless file that is followed as any other."""

    def __init__(self, name: str, seen: Seen) -> None:
        self.is_over = False
        self._text_reader = TextReader(seen)
        self._spool: BinaryIO = TemporaryFile()  # noqa: SIM115 (it lasts as long as the pipe)
        self._lock = threading.Lock()
        self._size = 0
        self._error: OSError | None = None
        self._copier = threading.Thread(target=self._copy, args=[name], daemon=True)
        self._copier.start()

    def news(self) -> Iterator[Draft | Refusal]:
        if self.is_over:
            return
        self.is_over = not self._copier.is_alive()
        with self._lock:
            lines = Lines(self._spool)
            if lines.is_text and lines.size:
                if lines.size > self._size or self.is_over:
                    yield from self._text_reader.read(lines, is_closed=self.is_over)
            elif self.is_over and not self._error:
                yield from detection.split_file(lines.reader(b"", 0, lines.size))
            self._size = lines.size
        if self.is_over:
            self._spool.close()
            if self._error:
                raise self._error

    def _copy(self, name: str) -> None:
        try:
            # Python's buffered stdin holds a lock while it waits, which would abort the exit.
            descriptor = sys.stdin.fileno() if name == "-" else os.open(name, os.O_RDONLY)
            while data := os.read(descriptor, 2**16):
                with self._lock:
                    self._spool.seek(0, os.SEEK_END)
                    self._spool.write(data)
        except OSError as error:
            self._error = error


def _status(path: Path) -> _Status | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return _Status(found.st_ino, found.st_size, found.st_mtime)
