"""How the cases of a run fared, and what has changed since another."""

from collections.abc import Iterable, Mapping
from enum import StrEnum

import msgspec


class Tally(msgspec.Struct, frozen=True):
    passed: int = 0
    scored: int = 0

    @classmethod
    def of(cls, tallies: Iterable[Tally]) -> Tally:
        pairs = [(each.passed, each.scored) for each in tallies]
        return cls(*map(sum, zip(*pairs, strict=True)))

    @property
    def result(self) -> str:
        if not self.scored:
            return "not scored"
        return "passed" if self.passed == self.scored else "flaky" if self.passed else "failed"

    @property
    def rate(self) -> float:
        return self.passed / self.scored if self.scored else 0


class Change(StrEnum):
    REGRESSED = "regressed"
    FIXED = "fixed"
    FLAKY = "flaky"
    NEW = "new"
    MISSING = "missing"


def changes(before: Mapping[str, Tally], after: Mapping[str, Tally]) -> dict[str, list[Change]]:
    """By case. One that used to pass every time and now only sometimes is regressed and flaky."""
    unscored = Tally()
    return {
        id: _changes(before.get(id, unscored), after.get(id, unscored))
        for id in {**after, **before}
    }


def _changes(before: Tally, after: Tally) -> list[Change]:
    was, now = before.result, after.result
    holds = {
        Change.REGRESSED: (was, now)
        in {("passed", "failed"), ("passed", "flaky"), ("flaky", "failed")},
        Change.FIXED: (was, now) == ("failed", "passed"),
        Change.FLAKY: "flaky" in (was, now),
        Change.NEW: after.scored and not before.scored,
        Change.MISSING: before.scored and not after.scored,
    }
    return [change for change, does in holds.items() if does]
