"""Parsed entries on their way into a commit, and the entry groups that they belong to."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from turns.formats.entries import Reading
from turns.formats.studio import turn_key
from turns.models import Origin
from turns.record.fold import Memory
from turns.record.identity import StampVotes
from turns.store.aliases import Aliases


@dataclass(frozen=True, slots=True)
class Arrival:
    entry: int
    received: int
    origin: Origin
    reading: Reading
    sealed_id: str = ""  # empty for a new entry, which is sealed with its group's id

    @property
    def votes(self) -> StampVotes:
        return StampVotes.of(self.reading.stamps, self.reading.events)


@dataclass(slots=True)
class Identities:
    groups: dict[int, str]  # group ids by entry number
    former: dict[str, list[str]] = field(default_factory=dict)  # ids just merged, by group id
    repeated: dict[int, str] = field(default_factory=dict)  # as `groups`, for re-sent entries


def identify(
    project_id: int, arrivals: Sequence[Arrival], repeated: Mapping[int, str]
) -> Identities:
    """Find or mint each arrival's group id, and merge the groups that share a key.

    `repeated` has the sealed id of each stored entry that was sent again, by entry number.
    """
    repeats = {number: turn_key(id) for number, id in repeated.items()}
    keys = (key for arrival in arrivals for key in arrival.reading.keys)
    aliases = Aliases(project_id, [*repeats.values(), *keys])
    groups = {arrival.entry: aliases.join(arrival.reading.keys) for arrival in arrivals}
    for id in set(map(aliases.current, groups.values())):
        aliases.note(turn_key(id), id)
    existing = {number: aliases.join([key]) for number, key in repeats.items()}
    aliases.save()
    former = defaultdict(list)
    for id in aliases.merged:
        former[aliases.current(id)].append(id)
    groups = {number: aliases.current(id) for number, id in groups.items()}
    return Identities(groups, dict(former), existing)


def build_entry_memory(received: int, origin: Origin, votes: StampVotes) -> Memory:
    """Return what one entry contributes to the state of a root turn."""
    is_live = origin in (Origin.LIVE, Origin.HERE)
    return Memory(received, votes, is_live, streamed=origin in (Origin.LIVE, Origin.REPLAY))
