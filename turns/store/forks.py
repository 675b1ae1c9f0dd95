"""Which turns are forks of which.

Both directions are read from acts, so they are sealed, rebuilt and merged as the audit trail is:
the original has a FORKED act, and the fork's STARTED act names the original.
"""

from collections.abc import Collection
from dataclasses import dataclass

from turns.models import Act, Turn
from turns.record.acts import Did
from turns.store.audit import acts
from turns.store.lookup import find_turn


@dataclass(frozen=True, slots=True)
class ForkPoint:
    turn: Turn  # the original, root or child
    step: int  # the original's step that the fork's first step takes the place of
    path: list[str]  # to the registered agent whose tools the fork has, if there is one


@dataclass(frozen=True, slots=True)
class Link:
    root: str  # the original's root turn, by the id that it has now
    turn: str  # the turn that was forked, by the id that it had then
    step: int
    fork: str
    by: str


def record(point: ForkPoint, fork_id: str, agent: str, by: str) -> None:
    """Call it inside the project's write lock."""
    original, project_id = point.turn, point.turn.project_id
    where = {"original": original.id, "step": point.step}
    acts.record(project_id, by, Did.FORKED, original.root_id, "", fork=fork_id, **where)
    acts.record(project_id, by, Did.STARTED, fork_id, "", agent=agent, path=point.path, **where)


def origin_of(root: Turn) -> ForkPoint | None:
    """None for a turn that is no fork, or whose original is gone."""
    if not root.record.declared:
        return None
    started = Act.objects.filter(root=root.id, action=Did.STARTED).order_by("number").first()
    detail = started.record.detail if started else {}
    original = "original" in detail and find_turn([root.project_id], detail["original"])
    return ForkPoint(original, detail["step"], detail["path"]) if original else None


def forks_of(root_ids: Collection[str]) -> list[Link]:
    """The forks made directly from these root turns or their children, the oldest first."""
    rows = Act.objects.filter(root__among=root_ids, action=Did.FORKED).order_by("number")
    return [
        Link(root, act.detail["original"], act.detail["step"], act.detail["fork"], act.actor)
        for root, act in rows.values_list("root", "record")
    ]


def forks_from(turn: Turn) -> list[Link]:
    """A child's own forks; for a root turn, its children's too. Erased ones are left out."""
    key = turn.id.partition("-")[2]
    links = [link for link in forks_of([turn.root_id]) if link.turn.endswith(key)]
    there = Turn.objects.filter(id__among=[link.fork for link in links])
    kept = set(there.values_list("id", flat=True)) if links else set()
    return [link for link in links if link.fork in kept]
