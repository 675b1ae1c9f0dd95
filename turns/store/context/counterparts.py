"""The turns that someone is likely to compare a turn with."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from turns.models import ChildTurn, RootTurn, Turn
from turns.record.outcomes import Outcome
from turns.store import forks, listing
from turns.store.lookup import find_turn
from turns.store.order import PageKey

RECENT = 200  # root turns of the same agent, among which likenesses are sought
FORKS = 5
FOUND = 20


@dataclass(frozen=True, slots=True)
class Counterpart:
    row: Turn
    root: Turn
    why: str | None


def suggested(turn: Turn) -> list[Counterpart]:
    """The likeliest first, each once."""
    reasons: dict[str, tuple[Turn, str | None]] = {}
    for row, why in _likely(turn):
        if row and row.id != turn.id:
            reasons.setdefault(row.id, (row, why))
    return _with_roots(list(reasons.values()))


def found(turn: Turn, q: str) -> tuple[list[Counterpart], PageKey | None]:
    """The turn with this id, or else the newest root turns that a search finds.

    The key is where a search stopped, with room for more and older turns left untested.
    """
    named = find_turn([turn.project_id], q.strip())
    rows: Sequence[Turn]
    if named and (named.is_root or named.parent_id):
        rows, end = [named], None
    else:
        rows, end = listing.stretch(turn.project_id, listing.Filters(q=q), None).page(FOUND + 1)
    others = _with_roots([(row, None) for row in rows if row.id != turn.id][:FOUND])
    return others, end if len(others) < FOUND else None


def _likely(turn: Turn) -> Iterator[tuple[Turn | None, str]]:
    root = RootTurn.objects.get(id=turn.root_id)
    if turn.is_root and (point := forks.origin_of(turn)):
        yield point.turn, "its original"
    links = [
        link for link in forks.forks_of([root.id]) if link.turn.partition("-")[2] == turn.record.key
    ]
    for link in reversed(links[-FORKS:]):
        yield find_turn([turn.project_id], link.fork), f"its fork from step {link.step}"
    same_agent = listing.matching(turn.project_id, listing.Filters()).filter(agent=root.agent)
    recent = _peers(turn, list(same_agent[:RECENT]))
    completed = [row for row in recent if row.outcome == Outcome.COMPLETED]
    same_input = (row for row in (*completed, *recent) if row.record.input == turn.record.input)
    yield next(same_input, None) if turn.record.input else None, "the same input"
    yield next(iter(completed), None), "the agent's latest completed turn"
    in_thread = RootTurn.objects.filter(PageKey.of(root).earlier, thread=root.thread_id)
    before = _peers(turn, list(in_thread.order_by("-time", "-id")[:1]))
    yield next(iter(before), None), "the turn before it in its thread"
    unsuccessful = (row for row in recent if Outcome(row.outcome).unsuccessful)
    yield next(unsuccessful, None), "the agent's latest unsuccessful turn"


def _peers(turn: Turn, roots: list[RootTurn]) -> list[Turn]:
    """These root turns, or for a child turn their children by its agent, in the same order."""
    rows: list[Turn] = [*roots]
    if turn.parent_id:
        places = {root.id: place for place, root in enumerate(roots)}
        children = ChildTurn.objects.filter(root__among=places, agent=turn.agent)
        rows = sorted(children, key=lambda row: (places[row.root_id], -row.position))
    return [row for row in rows if row.id != turn.id]


def _with_roots(rows: Sequence[tuple[Turn, str | None]]) -> list[Counterpart]:
    roots = RootTurn.objects.in_bulk([row.root_id for row, _ in rows if row.parent_id])
    return [Counterpart(row, roots.get(row.root_id, row), why) for row, why in rows]
