"""Lines up two sequences with a fixed amount of work, where difflib's can grow without limit."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass

Match = tuple[int, int]

MOVES_PER_SEARCH = 200_000  # enough for about 600 differences


@dataclass(slots=True)
class Effort:
    """The work that all the searches for one answer may still do. A search that gives up counts."""

    moves: int = 1_000_000
    gave_up: int = 0


def matches(a: Sequence[Hashable], b: Sequence[Hashable], effort: Effort) -> list[Match]:
    """The indexes of a longest common subsequence, or only of the common ends if that is costly."""
    shorter = min(len(a), len(b))
    head = next((at for at in range(shorter) if a[at] != b[at]), shorter)
    tail = next((at for at in range(shorter - head) if a[~at] != b[~at]), shorter - head)
    end_a, end_b = len(a) - tail, len(b) - tail
    # What only one side has cannot match, and leaving it out makes most searches short.
    shared = set(a[head:end_a]) & set(b[head:end_b])
    left = [at for at in range(head, end_a) if a[at] in shared]
    right = [at for at in range(head, end_b) if b[at] in shared]
    middle = _search([a[at] for at in left], [b[at] for at in right], effort) if shared else []
    return [
        *((at, at) for at in range(head)),
        *((left[x], right[y]) for x, y in middle),
        *((end_a + at, end_b + at) for at in range(tail)),
    ]


def gaps(found: list[Match], end: Match) -> Iterator[tuple[range, range, Match | None]]:
    """What each side has before each match, with that match; last, what is left over."""
    x = y = 0
    for match in (*found, None):
        next_x, next_y = match or end
        yield range(x, next_x), range(y, next_y), match
        x, y = next_x + 1, next_y + 1


def aligned[T](
    a: Sequence[T], b: Sequence[T], likenesses: Sequence[Callable[[T], Hashable]], effort: Effort
) -> Iterator[tuple[T | None, T | None]]:
    """Pairs items by the first likeness, those between them by the next, and so on."""
    if not (a and b and likenesses):
        yield from ((item, None) for item in a)
        yield from ((None, item) for item in b)
        return
    like, *looser = likenesses
    found = matches(list(map(like, a)), list(map(like, b)), effort)
    for left, right, match in gaps(found, (len(a), len(b))):
        if left or right:
            yield from aligned(
                a[left.start : left.stop], b[right.start : right.stop], looser, effort
            )
        if match:
            yield a[match[0]], b[match[1]]


def _search(a: list[Hashable], b: list[Hashable], effort: Effort) -> list[Match]:
    """Myers's algorithm: for each number of edits, how far each diagonal can reach."""
    floor = max(effort.moves - MOVES_PER_SEARCH, 0)
    rounds = [{1: 0}]
    while effort.moves > floor:
        edits, last, reach = len(rounds) - 1, rounds[-1], {}
        for diagonal in range(-edits, edits + 1, 2):
            _, start = _entry(last, diagonal)
            x = start
            while x < len(a) and x - diagonal < len(b) and a[x] == b[x - diagonal]:
                x += 1
            reach[diagonal] = x
            effort.moves -= 1 + x - start
            if x >= len(a) and x - diagonal >= len(b):
                return _path(rounds, diagonal, x)
            if effort.moves <= floor:
                break
        rounds.append(reach)
    effort.gave_up += 1
    return []


def _entry(last: dict[int, int], diagonal: int) -> tuple[int, int]:
    """The neighbouring diagonal from which one edit gets furthest, and where that edit lands."""
    by_adding, by_removing = last.get(diagonal + 1, -1), last.get(diagonal - 1, -2) + 1
    return (diagonal + 1, by_adding) if by_adding >= by_removing else (diagonal - 1, by_removing)


def _path(rounds: list[dict[int, int]], diagonal: int, x: int) -> list[Match]:
    found: list[Match] = []
    for last in reversed(rounds):
        origin, start = _entry(last, diagonal)
        found += ((at, at - diagonal) for at in reversed(range(start, x)))
        diagonal, x = origin, last[origin]
    return found[::-1]
