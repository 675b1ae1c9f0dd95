"""Record when a live turn's sender stops sending, which makes the turn `incomplete`, and resumes.

Only these two transitions are sealed. Heartbeats in between update one unsealed row per turn.
"""

import time
from collections.abc import Collection, Iterable
from itertools import batched

from django.conf import settings

from turns.formats import studio
from turns.formats.readings import Incoming, read_one
from turns.models import Chain, Heartbeat, Job, Origin, RootTurn, Turn
from turns.record.events import Silence, Source
from turns.record.outcomes import Outcome
from turns.store import groups, seals
from turns.store.commits.append import append
from turns.store.sql import bulk, fetch

TURNS_AT_ONCE = 200
HEARTBEATS_PER_TIMEOUT = 4
MAX_HEARTBEAT_INTERVAL_S = 60


def get_heartbeat_interval_s() -> float:
    """Return an interval at which a few lost heartbeats do not reach `SILENCE_S`."""
    return float(min(settings.SILENCE_S / HEARTBEATS_PER_TIMEOUT, MAX_HEARTBEAT_INTERVAL_S))


def record_silences() -> None:
    """Seal a `Silence` for each running turn with no new event or heartbeat in `SILENCE_S`.

    This is safe in several processes at once: they write the same entry, and only one is kept.
    """
    cutoff = time.time_ns() - int(settings.SILENCE_S * 1e9)
    running = (
        RootTurn.objects.filter(is_sample=False, outcome=Outcome.RUNNING, updated__lt=cutoff)
        .exclude(id__in=Job.objects.values("turn"))  # these have a lease instead
        .exclude(id__in=Heartbeat.objects.filter(received__gte=cutoff).values("id"))
    )
    for project_id in Chain.objects.values_list("project", flat=True):
        _append_transitions(project_id, running.filter(project=project_id)[:TURNS_AT_ONCE])
    expired = Heartbeat.objects.filter(received__lt=cutoff)
    for project_id in set(expired.values_list("project", flat=True)):
        with seals.writing(project_id):
            expired.filter(project=project_id).delete()


def record_heartbeats(project_id: int, turn_ids: Collection[str]) -> None:
    """Postpone the timeout of the running turns in `turn_ids`, and resume those that timed out."""
    if not turn_ids:
        return
    states = fetch.rows(Turn, "id outcome updated", id__among=turn_ids)
    if incomplete_ids := [id for id, outcome, _ in states if outcome == Outcome.INCOMPLETE]:
        incomplete = RootTurn.objects.filter(id__among=incomplete_ids)
        silent = (turn for turn in incomplete if turn.record.is_sender_silent)
        _append_transitions(project_id, silent, has_resumed=True)
    now = time.time_ns()
    # A commit that has just extended a turn needs no second write.
    just_updated = now - int(min(get_heartbeat_interval_s() / 2, 1) * 1e9)
    rows = [
        {"id": id, "project_id": project_id, "received": now}
        for id, outcome, updated in states
        if outcome == Outcome.RUNNING and updated < just_updated
    ]
    if rows:
        with seals.writing(project_id):
            bulk.put(Heartbeat, rows)


def _append_transitions(
    project_id: int, turns: Iterable[RootTurn], has_resumed: bool = False
) -> None:
    for batch in batched(turns, TURNS_AT_ONCE, strict=False):
        entries = [_build_entry(turn, has_resumed) for turn in batch]
        append(project_id, entries, Origin.HERE, actor="studio")


def _build_entry(turn: RootTurn, has_resumed: bool) -> Incoming:
    # The event sorts just after the turn's last one, so any later event overrides it.
    # Transitions with the same time sort by `key`, which increases with each commit.
    last_seen = turn.record.last_seen
    event = Silence(
        source=Source.STUDIO,
        key=str(turn.updated),
        time=last_seen and last_seen + 1,
        has_resumed=has_resumed,
        root_id=turn.id if turn.group_id else None,
    )
    return read_one(studio.draft(groups.get_group_id(turn), [event]))
