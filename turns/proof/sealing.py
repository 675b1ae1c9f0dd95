"""The digests of entries and seals, and the checks that the store and a bundle share."""

import hashlib
from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import msgspec

from turns.proof import keys

Row = Mapping[str, Any]

# What the digests cover, in this order. `previous` links an entry to the one before it in its
# turn, and a seal to the digest of the one before it in the chain.
ENTRY_FIELDS = (
    "salt",
    "project_id",
    "number",
    "previous",
    "received",
    "origin",
    "format",
    "name",
    "turn",
    "fingerprint",
)
SEAL_FIELDS = ("previous", "number", "time", "actor", "entries", "former_key")


class Altered(Exception):
    """The record is not as it was sealed. The message names the first place that differs."""


def entry_digest(entry: Row, payload: bytes) -> str:
    return salted_digest(entry, hashlib.sha256(payload).digest())


def salted_digest(entry: Row, payload_digest: bytes) -> str:
    """Salted, so that once an entry and its salt are erased its digest gives nothing away."""
    head = msgspec.json.encode([entry[name] for name in ENTRY_FIELDS])
    return hashlib.sha256(head + b"\n" + payload_digest.hex().encode()).hexdigest()


def seal_digest(seal: Row) -> str:
    return hashlib.sha256(msgspec.json.encode([seal[name] for name in SEAL_FIELDS])).hexdigest()


def seal_statement(project: str, number: int, digest: str) -> keys.Statement:
    return ["turn-studio seal", project, number, digest]


def name_of(entry: Row) -> str:
    return f"entry {entry['number']}" + (f" of turn {entry['turn']}" if entry["turn"] else "")


def changed(entry: Row) -> Altered:
    return Altered(f"{name_of(entry)} has been changed")


class Trust:
    """Which key must have signed each seal of a project.

    Only the key that it is given is trusted outright. A seal by which a key took over names the
    key before it, which is then trusted for earlier seals alone.
    """

    def __init__(self, project: str, key: str, takeovers: Iterable[Row]) -> None:
        self.project, self._starts, self._keys = project, list[int](), [key]
        for seal in sorted(takeovers, key=lambda seal: -seal["number"]):
            self.check(seal)
            self._starts.insert(0, seal["number"])
            self._keys.insert(0, seal["former_key"])

    def check(self, seal: Row) -> None:
        number = seal["number"]
        if seal_digest(seal) != seal["digest"]:
            raise Altered(f"seal {number} has been changed")
        key = self._keys[bisect_right(self._starts, number)]
        statement = seal_statement(self.project, number, seal["digest"])
        if not keys.has_signed(key, statement, seal["signature"]):
            raise Altered(f"seal {number} was not signed for this project by the key {key}")


class Links:
    """Follows turns' entries in order, and notices where one has been left out."""

    def __init__(self, is_erased: Callable[[int], bool]) -> None:
        self._is_erased, self._last = is_erased, dict[str, int]()

    def check(self, entry: Row) -> None:
        last, previous = self._last.get(entry["turn"], 0), entry["previous"]
        if previous != last and not (previous > last and self._is_erased(previous)):
            raise Altered(f"entry {previous} of turn {entry['turn']} is missing")
        self._last[entry["turn"]] = entry["number"]
