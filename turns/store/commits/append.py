"""Commits entries: seals them and derives their turns in one transaction, then tells viewers."""

import secrets
import time
from collections.abc import Iterable, Sequence
from enum import StrEnum

from turns.formats import runs
from turns.formats.readings import Incoming
from turns.models import Entry, Origin
from turns.record.content import short_digest
from turns.store import cursors, seals
from turns.store.commits import reviews
from turns.store.commits.arrivals import Arrival, identify
from turns.store.commits.derive import Change, Derivation, derive
from turns.store.room import NoRoom
from turns.store.sql import bulk, fetch


class Effect(StrEnum):
    """What sending a record did to a root turn, the greatest first."""

    NEW = "new"
    EXTENDED = "extended"
    KNOWN = "known"


class LeftOut(Exception):
    """The commit can be made again without these entries."""

    def __init__(self, entries: Sequence[Incoming]) -> None:
        self.entries = entries


def append(
    project_id: int, incoming: Sequence[Incoming], origin: Origin, actor: str
) -> dict[str, Effect]:
    """Returns the root turns that the entries belong to. Takes a fixed number of queries.

    Raises LeftOut, and commits nothing, if an entry from outside belongs to a full turn.
    """
    return append_each(project_id, [incoming], origin, actor)[0]


def append_each(
    project_id: int, batches: Sequence[Sequence[Incoming]], origin: Origin, actor: str
) -> list[dict[str, Effect]]:
    """As `append`, for several batches under one seal."""
    marked = [{_fingerprint(item, origin): item for item in batch} for batch in batches]
    prepared = {key: item for batch in marked for key, item in batch.items()}
    assert len(prepared) <= cursors.ENTRIES_PER_SEAL
    with seals.writing(project_id) as chain:
        held = fetch.rows(
            Entry, "fingerprint number turn", project=project_id, fingerprint__among=prepared
        )
        known = {key: number for key, number, _ in held}
        new = {key: item for key, item in prepared.items() if key not in known}
        now, seal = time.time_ns(), chain.seals + 1
        arrivals = [
            Arrival(cursors.entry_number(seal, index), now, _origin(item, origin), item.reading)
            for index, item in enumerate(new.values())
        ]
        identities = identify(project_id, arrivals, {number: id for _, number, id in held})
        try:
            derivation = derive(project_id, arrivals, identities, limited=origin != Origin.HERE)
        except NoRoom as error:
            placed = zip(arrivals, new.values(), strict=True)
            raise LeftOut([item for one, item in placed if one.entry in error.entries]) from None
        entries = [
            {
                "project_id": project_id,
                "number": arrival.entry,
                "received": now,
                "origin": arrival.origin.value,
                "format": item.format,
                "name": bulk.column_text(item.place),
                "turn": identities.groups[arrival.entry],
                "fingerprint": key,
                "salt": secrets.token_hex(16),
                "payload": item.compressed,
            }
            for arrival, (key, item) in zip(arrivals, new.items(), strict=True)
        ]
        if entries:
            seals.add(chain, now, actor, entries, [item.digest for item in new.values()])
            grown_ids = _collect_root_ids(derivation, (one.entry for one in arrivals))
            reviews.follow(project_id, grown_ids, derivation.merged_ids)
            if derivation.stale_review_ids:
                reviews.derive(project_id, derivation.stale_review_ids)
    added = {key: one.entry for key, one in zip(new, arrivals, strict=True)}
    return [_effects(derivation, map(known.get, batch), map(added.get, batch)) for batch in marked]


def _collect_root_ids(derivation: Derivation, numbers: Iterable[int | None]) -> list[str]:
    ids = (id for number in numbers if number for id in sorted(derivation.root_ids[number]))
    return list(dict.fromkeys(ids))


def _effects(
    derivation: Derivation, repeated: Iterable[int | None], added: Iterable[int | None]
) -> dict[str, Effect]:
    """A batch that only repeats entries has done nothing to their turn, whatever another has."""
    changes = derivation.changes
    return {id: Effect.KNOWN for id in _collect_root_ids(derivation, repeated) if id in changes} | {
        id: _effect(changes[id]) for id in _collect_root_ids(derivation, added) if id in changes
    }


def _effect(change: Change) -> Effect:
    return Effect.NEW if change.is_new else Effect.EXTENDED if change.grew else Effect.KNOWN


def _origin(item: Incoming, origin: Origin) -> Origin:
    return Origin.REPLAY if item.was_live and origin == Origin.SNAPSHOT else origin


def _fingerprint(item: Incoming, origin: Origin) -> str:
    """A copy of a runner's entry counts as that entry, so a project's own export adds nothing."""
    kind = f"{Origin.HERE} {runs.FORMAT}" if item.format == runs.COPY else f"{origin} {item.format}"
    return short_digest(f"{kind} ".encode() + item.digest)
