"""Records who opened which turn. A view only makes a note; the server writes the notes later."""

import threading
import time
from collections import defaultdict

from turns import models
from turns.record.acts import Act, Did
from turns.store import groups, lookup, seals
from turns.store.audit import acts

ONCE_IN_S = 3600
WRITTEN_EVERY_S = 1.0

Opening = tuple[str, str]  # an actor and a root turn

_noted: dict[int, set[Opening]] = defaultdict(set)
_lock = threading.Lock()


def note(project_id: int, actor: str, root_id: str) -> None:
    with _lock:
        _noted[project_id].add((actor, root_id))


def opened(project_id: int, actor: str, id: str) -> models.Turn:
    """Finds a turn for somebody who is about to read it. Raises NoSuchTurn."""
    turn = lookup.turn_in(project_id, id)
    note(project_id, actor, turn.root_id)
    return turn


def write() -> None:
    """One seal for each project. What cannot be written now is kept for the next call."""
    for project_id in list(_noted):
        with _lock:
            openings = _noted.pop(project_id, set())
        try:
            if _unrecorded(project_id, openings):  # most are repeats, which then take no lock
                with seals.writing(project_id):
                    new = sorted(_unrecorded(project_id, openings))
                    acts.record_all(project_id, (Act(Did.OPENED, *each) for each in new))
        except Exception:
            with _lock:
                _noted[project_id] |= openings
            raise


def _unrecorded(project_id: int, openings: set[Opening]) -> set[Opening]:
    """Follows turns that have been merged since, and leaves out those that are not known."""
    resolved = groups.resolve_ids(project_id, {id for _, id in openings})
    now = {id: each.root_id for id, each in resolved.items()}
    lately = time.time_ns() - ONCE_IN_S * 10**9
    done = models.Act.objects.filter(root__among=now.values(), action=Did.OPENED, time__gt=lately)
    recorded = set(done.values_list("actor", "root"))
    return {(actor, now[id]) for actor, id in openings if id in now} - recorded
