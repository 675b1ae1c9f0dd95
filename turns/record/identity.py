"""The ids by which records of one turn, or of one thread, find each other."""

import re
from collections.abc import Sequence

import msgspec

from turns.record.events import USER, Event, Message, Source

_UNIQUE = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-z]{20}", re.IGNORECASE)


def is_unique(source_id: str) -> bool:
    """Whether an id is random enough to mean the same thing in every record."""
    return bool(_UNIQUE.search(source_id)) and any(char.isdigit() for char in source_id)


class Scope(msgspec.Struct, frozen=True, omit_defaults=True):
    """The session that an id was seen in, as far as the record tells."""

    app: str | None = None
    user: str | None = None
    session: str | None = None

    def joined(self, other: Scope) -> Scope | None:
        """What both tell together, or None if they name different sessions."""
        pairs = (self.app, other.app), (self.user, other.user), (self.session, other.session)
        if any(mine and theirs and mine != theirs for mine, theirs in pairs):
            return None
        return Scope(*(mine or theirs for mine, theirs in pairs))


class Key(msgspec.Struct, frozen=True):
    """Two keys name the same thing if their names are equal and their scopes can be joined."""

    name: str
    scope: Scope = Scope()


def source_key(kind: str, source_id: str, scope: Scope, file: str | None = None) -> Key:
    """The key for a source's id. One that is not unique counts only in its session or file."""
    if is_unique(source_id):
        return Key(f"{kind} {source_id}", scope)
    return Key(f"{kind} {source_id} in {scope.session or file}", scope)


class Stamps(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a turn's records say of where it belongs."""

    app: str | None = None
    user: str | None = None
    session: str | None = None
    invocation: str | None = None
    task: str | None = None
    file: str | None = None  # stands for the session where a record names none


class StampVotes(msgspec.Struct, omit_defaults=True):
    """The best value so far for each stamp. Any order of votes gives the same stamps."""

    best: dict[str, tuple[int, str]] = {}

    @classmethod
    def of(cls, stamps: Stamps, events: Sequence[Event]) -> StampVotes:
        """A better source outvotes a lesser one, and the entry with the request its sequels."""
        has_request = any(isinstance(event, Message) and event.author == USER for event in events)
        rank = (events[0].source.rank if events else len(Source)) * 2 + (not has_request)
        return cls({name: (rank, value) for name, value in msgspec.to_builtins(stamps).items()})

    def merge(self, other: StampVotes) -> None:
        for name, vote in other.best.items():
            self.best[name] = min(vote, self.best.get(name, vote))

    @property
    def stamps(self) -> dict[str, str]:
        return {name: value for name, (_, value) in self.best.items()}
