"""Counts, durations and lists, as sentences give them."""

from collections.abc import Sequence

MOST_LISTED = 3


def sentence(message: str) -> str:
    return message[:1].upper() + message[1:].removesuffix(".") + "."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(nanoseconds: int) -> str:
    milliseconds = round(nanoseconds / 1e6)
    if milliseconds < 1000:
        return f"{milliseconds} ms" if milliseconds else "<1 ms"
    if milliseconds < 59_950:
        return f"{milliseconds / 1000:.1f} s"
    minutes, seconds = divmod(round(milliseconds / 1000), 60)
    return f"{minutes} min {seconds} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def listed(names: Sequence[str]) -> str:
    more = len(names) - MOST_LISTED
    *first, last = [*names[:MOST_LISTED], f"{more:,} more"] if more > 0 else names
    return f"{', '.join(first)} and {last}" if first else last
