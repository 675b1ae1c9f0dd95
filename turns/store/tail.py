"""A project's event stream for a process of its own, which gets no hints and so asks the store."""

import time
from collections.abc import Iterator
from typing import Any

from studio.accounts.models import Project
from turns.store import cursors, seals
from turns.store.stream import frames_after

PAUSE_S = 0.1
FRAMES_AT_ONCE = 500


def starting_cursor(project: str, given: str | None) -> int:
    """Now, unless a cursor is given. Raises ValueError for one that the project never gave."""
    project_id = _id_of(project)
    now = cursors.end_of_seal(seals.head(project_id) if project_id else 0)
    cursor = now if given is None else cursors.parse(given)
    if cursor > now:
        raise ValueError("the cursor lies ahead of this project's record")
    return cursor


def batches_after(project: str, cursor: int) -> Iterator[list[dict[str, Any]]]:
    """Never ends. A project that has had no write yet is waited for."""
    while not (project_id := _id_of(project)):
        time.sleep(PAUSE_S)
    while True:
        if frames := frames_after(project_id, cursor, FRAMES_AT_ONCE):
            cursor = int(frames[-1]["cursor"])
            yield frames
        else:
            time.sleep(PAUSE_S)


def _id_of(project: str) -> int | None:
    return Project.objects.filter(name=project).values_list("id", flat=True).first()
