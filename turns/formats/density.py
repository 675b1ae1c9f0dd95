"""Refuses a document of countless empty parts before it is decoded.

Two bytes make a line, an array or a span, and each takes up to a hundred times that in memory.
"""

from turns.formats.packing import TooLarge
from turns.record import limits

_NESTED = (1 << 3 | 2, 2 << 3 | 2)  # the tags of a request's resources, and of a resource's scopes
_FIXED = {1: 8, 5: 4}  # the sizes of protobuf's wire types


def check(parts: int, size: int) -> None:
    if parts > limits.PARTS + size // limits.BYTES_PER_PART:
        cause = f"the document has over {limits.PARTS:,} lines, arrays, objects or spans"
        raise TooLarge(f"{cause}, and most are nearly empty")


def check_json(text: str) -> None:
    """Brackets inside strings count too, since JSON there is decoded as well."""
    if len(text) > limits.PARTS:
        check(text.count("[") + text.count("{"), len(text))


def check_otlp(data: bytes) -> None:
    """Counts the fields down to the spans. What is malformed is left for the decoder to refuse."""
    if len(data) <= 2 * limits.PARTS:
        return
    at = parts = 0
    ends: list[int] = []
    while at < len(data):
        while ends and at >= ends[-1]:
            ends.pop()
        tag, at = _varint(data, at)
        size = _FIXED.get(tag & 7, 0)
        if tag & 7 in (0, 2):
            number, at = _varint(data, at)
            size = number if tag & 7 else 0
        if len(ends) < len(_NESTED) and tag == _NESTED[len(ends)]:
            ends.append(at + size)
        else:
            at += size
        check(parts := parts + 1, len(data))


def _varint(data: bytes, at: int) -> tuple[int, int]:
    number = 0
    for index, byte in enumerate(data[at : at + 10]):
        number |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return number, at + index + 1
    return 0, len(data)
