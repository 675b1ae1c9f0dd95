"""What lies around a file's content: compression, and the framing of protobuf requests."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from compression import zstd
from itertools import count
from typing import Any

from turns.formats.entries import Draft, Refusal, Unreadable
from turns.record import limits

# A zstd file can begin with a skippable frame, as those from `pzstd` do.
_MAGIC_NUMBERS = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<zstd>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)"
)

# Field 1 and its length, then the resource or scope inside it. Text has no such control bytes.
_REQUEST = rb"\n[\x80-\xff]*[\x00-\x7f][\n\x12].*?[\x00-\x08\x0e-\x1f]"
_PROTOBUF = re.compile(rb"(?:[\x00-\x0f]...)?" + _REQUEST, re.DOTALL)


class TooLarge(Unreadable):
    pass


def until_too_many_refused(items: Iterator[Draft | Refusal]) -> Iterator[Draft | Refusal]:
    """Two bytes make a refusal, so a request of nothing else would take minutes to answer."""
    left = limits.REFUSED_RECORDS
    for item in items:
        if type(item) is Refusal and (left := left - 1) < 0:
            cause = (
                f"over {limits.REFUSED_RECORDS:,} records were refused, so the rest was not read"
            )
            raise TooLarge(f"{cause}; the last: {item.cause}")
        yield item


def detect_compression(head: bytes) -> str | None:
    """Return "gzip" or "zstd" if `head` begins with that format's magic number."""
    return match.lastgroup if (match := _MAGIC_NUMBERS.match(head)) else None


def open_decompressed(
    file: io.BufferedIOBase, compression: str, limit: int | None = None
) -> io.BufferedReader:
    """Return a reader that raises Unreadable at damaged data, and TooLarge after `limit` bytes."""
    return io.BufferedReader(_Decompressor(file, compression, limit))


class _Decompressor(io.RawIOBase):
    """Return the readable part of a damaged file before raising."""

    def __init__(self, file: io.BufferedIOBase, compression: str, limit: int | None) -> None:
        self.source = gzip.GzipFile(fileobj=file) if compression == "gzip" else zstd.ZstdFile(file)
        self.compression, self.limit = compression, limit

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            size = self.source.readinto1(buffer)
        except (gzip.BadGzipFile, EOFError, zlib.error, zstd.ZstdError) as error:
            raise Unreadable(
                f"the {self.compression} data is damaged or cut off: {error}"
            ) from None
        if self.limit and self.source.tell() > self.limit:
            raise TooLarge(f"the content is over {limits.megabytes(self.limit)} once decompressed")
        return size


def looks_like_protobuf(head: bytes) -> bool:
    return _PROTOBUF.match(head[:200]) is not None


def requests(file: io.BufferedReader) -> Iterator[tuple[str, bytes]]:
    """One request, or each of those that a Collector's file holds after their length."""
    if file.peek(1)[:1] == b"\n":
        yield "", _read(file, limits.DOCUMENT_BYTES + 1)
        return
    for number in count(1):
        if not (length := file.read(4)):
            return
        yield (
            f"request {number}",
            _read(file, min(int.from_bytes(length), limits.DOCUMENT_BYTES + 1)),
        )


def _read(file: io.BufferedReader, size: int) -> bytes:
    data = bytearray()
    while len(data) < size and (more := file.read(min(size - len(data), 2**22))):
        data += more
    if len(data) > limits.DOCUMENT_BYTES:
        raise TooLarge(f"a protobuf request is over {limits.megabytes(limits.DOCUMENT_BYTES)}")
    return bytes(data)
