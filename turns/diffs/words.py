"""Differences between two texts, word by word."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal

import msgspec

from turns.diffs.sequences import Effort, gaps, matches
from turns.record.words import UNSPACED

COMPARED_CHARS = 30_000  # of each text, from where they first differ
GLANCED_CHARS = 1000  # once an answer has used up its effort
SHOWN_CHARS = 12_000
AROUND_CHARS = 160  # of what is unchanged, on each side of a change

_WORD = re.compile(rf"[^\W{UNSPACED}]+|\s+|.", re.DOTALL)
_LONGEST_WORD = 100

Op = Literal["same", "removed", "added", "skipped", "redacted"]


class Piece(msgspec.Struct, frozen=True, omit_defaults=True):
    op: Op
    text: str = ""
    chars: int = 0  # that are the same on both sides, and skipped


class Words(msgspec.Struct, frozen=True):
    pieces: list[Piece]
    cut: bool = False  # there may be differences after the last piece
    rough: bool = False  # a passage is given as replaced whole, though some of its words stayed


def readable(value: Any, in_order: bool = False) -> str:
    """Any value as text. An object's members are sorted for comparing, unless `in_order`."""
    if isinstance(value, str):
        return value
    encoded = msgspec.json.encode(value, order=None if in_order else "sorted")
    return msgspec.json.format(encoded, indent=0).decode()


def compare(a: str, b: str, effort: Effort) -> Words:
    if a == b:
        return Words(list(_unchanged(a)))
    # Both ends step back into what is common, so that a changed word is seen whole.
    head = max(_common_start(a, b) - _LONGEST_WORD, 0)
    tail = max(_common_start(a[head:][::-1], b[head:][::-1]) - 2 * _LONGEST_WORD, 0)
    left, right = a[head : len(a) - tail], b[head : len(b) - tail]
    limit = COMPARED_CHARS if effort.moves > 0 else GLANCED_CHARS
    cut, gave_up = max(len(left), len(right)) > limit, effort.gave_up
    runs = _runs(left[:limit], right[:limit], effort)
    runs[0].same = a[:head] + runs[0].same
    runs.append(_Run("" if cut else a[len(a) - tail :]))
    pieces: list[Piece] = []
    room = SHOWN_CHARS
    for run in _joined(runs):
        if room <= 0:
            return Words(pieces, True, effort.gave_up > gave_up)
        share = max(room // 2, AROUND_CHARS)
        changed = Piece("removed", run.removed[:share]), Piece("added", run.added[:share])
        shown = [*_unchanged(run.same), *(piece for piece in changed if piece.text)]
        pieces += shown
        room -= sum(len(piece.text) for piece in shown)
        if max(len(run.removed), len(run.added)) > share:
            cut, room = True, 0
    return Words(pieces, cut, effort.gave_up > gave_up)


def are_alike(a: str, b: str) -> bool:
    """Whether one text may be the other, altered: they begin with mostly the same words."""
    ours, theirs = (Counter(re.findall(rf"[^\W{UNSPACED}]+|\w", text[:1000])) for text in (a, b))
    return 4 * (ours & theirs).total() >= ours.total() + theirs.total()


class _Run(msgspec.Struct):
    """What is the same, and the change that follows it."""

    same: str
    removed: str = ""
    added: str = ""


def _common_start(a: str, b: str) -> int:
    return bisect_left(range(min(len(a), len(b))), True, key=lambda n: a[: n + 1] != b[: n + 1])


def _runs(a: str, b: str, effort: Effort) -> list[_Run]:
    left, right = _WORD.findall(a), _WORD.findall(b)
    effort.moves -= len(left) + len(right)
    runs: list[_Run] = []
    same: list[str] = []
    for removed, added, match in gaps(matches(left, right, effort), (len(left), len(right))):
        if removed or added or not match:
            changed = left[removed.start : removed.stop], right[added.start : added.stop]
            runs.append(_Run("".join(same), *map("".join, changed)))
            same = []
        if match:
            same.append(left[match[0]])
    return runs


def _joined(runs: list[_Run]) -> list[_Run]:
    """Changes with only a space between them read better as one."""
    joined = [runs[0]]
    for run in runs[1:]:
        last = joined[-1]
        if not (last.removed or last.added):
            joined[-1] = _Run(last.same + run.same, run.removed, run.added)
        elif run.same.isspace() and (run.removed or run.added):
            last.removed += run.same + run.removed
            last.added += run.same + run.added
        else:
            joined.append(run)
    return joined


def _unchanged(text: str) -> Iterator[Piece]:
    if len(text) > 3 * AROUND_CHARS:
        yield Piece("same", text[:AROUND_CHARS])
        yield Piece("skipped", chars=len(text) - 2 * AROUND_CHARS)
        yield Piece("same", text[-AROUND_CHARS:])
    elif text:
        yield Piece("same", text)
