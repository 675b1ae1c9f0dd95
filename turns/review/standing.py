"""Where the reviews of some root turns stand, as lists show it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from turns.models import Label, Review
from turns.record.reviews import State
from turns.store.sql import fetch


@dataclass(slots=True)
class Standing:
    state: State = State.UNREVIEWED
    assignee: str | None = None
    queued: bool | None = None
    comments: int = 0
    labels: list[str] = field(default_factory=list)

    @property
    def is_marked(self) -> bool:
        marks = self.queued, self.assignee, self.labels, self.comments
        return self.state is not State.UNREVIEWED or any(marks)


def of_turns(root_ids: Iterable[str]) -> dict[str, Standing]:
    found = {id: Standing() for id in root_ids}
    reviews = fetch.rows(Review, "root state assignee queued comments", root__among=found)
    for root_id, state, assignee, queued, comments in reviews:
        is_queued = None if queued is None else bool(queued)  # SQLite gives a number
        found[root_id] = Standing(State(state), assignee, is_queued, comments)
    for root_id, name in sorted(fetch.rows(Label, "root name", root__among=found)):
        found[root_id].labels.append(name)
    return found
