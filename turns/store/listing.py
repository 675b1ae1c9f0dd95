"""Lists of root turns. They read previews only, and page by key rather than by offset."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from django.db.models import F, Model, Q, QuerySet

from turns.models import RootTurn, Turn
from turns.models.derived import LISTED, UNLISTED
from turns.store.figures import totals
from turns.store.order import OF_ROOT, OWN, Order, PageKey
from turns.store.searching import matches, search
from turns.store.searching.terms import Term
from turns.store.sql.bulk import column_text

# No index tells that common words never stand together. So a page tests only so many turns,
# and more once somebody has asked to go on.
REACH = 5000
FURTHER_REACH = 50_000
SCATTERED = 5  # turns that a review term gives lie apart, and each counts as so many

_JOINED = Order("its_time", "its_root")  # of turns, by the rows of a review term


@dataclass(frozen=True, slots=True)
class Filters:
    outcome: str = ""
    agent: str = ""
    app: str = ""
    user: str = ""
    since: datetime | None = None
    until: datetime | None = None
    q: str = ""


@dataclass(frozen=True, slots=True)
class Stretch:
    """As much of a list as one request reads."""

    turns: QuerySet[RootTurn]
    end: PageKey | None  # the last turn that it looks at, unless none follows

    def page(self, size: int) -> tuple[list[RootTurn], PageKey | None]:
        """Its first turns, and the key to go on from. A short page need not be the last."""
        found = list(self.turns[: size + 1])
        return found[:size], PageKey.of(found[size - 1]) if len(found) > size else self.end


@dataclass(frozen=True, slots=True)
class _Index:
    """The rows that give a list in order. A stretch's length is counted in these."""

    rows: QuerySet[Any]
    order: Order

    def reach(self, further: bool) -> int:
        most = FURTHER_REACH if further else REACH
        return most if self.order is OWN else math.ceil(most / SCATTERED)

    def last(self, start: PageKey | None, further: bool, upwards: bool = False) -> PageKey | None:
        """Where a stretch that begins at a key ends, unless no row follows."""
        rows, reach = self.rows.reverse() if upwards else self.rows, self.reach(further)
        if start:
            rows = rows.filter(start.after(self.order) if upwards else start.before(self.order))
        found = self.order.keys(rows[reach - 1 : reach + 1])
        return found[0] if len(found) == 2 else None


@dataclass(frozen=True, slots=True)
class Listing:
    """The root turns that some filters match, newest first. Eval samples are left out."""

    turns: QuerySet[RootTurn]
    order: Order = OWN
    index: _Index | None = None  # unless ids were gathered
    is_tested: bool = False  # or else no turn is read in vain

    @classmethod
    def of(cls, project_id: int, filters: Filters, after: PageKey | None = None) -> Listing:
        """`after` is where it is going to be read from."""
        asked = ((name, getattr(filters, name)) for name in ("outcome", "agent", "app", "user"))
        columns = [Term(name, column_text(value) or "") for name, value in asked if value]
        wanted = search.conditions(project_id, filters.q, columns)
        roots, lead = RootTurn.objects.filter(wanted.indexed, is_sample=False), wanted.lead
        # Joined rows and gathered ids are the project's. Naming it for the turns too would lead
        # SQLite to read them all in order.
        if lead:
            joined = roots.filter(lead.joined(project_id))
            theirs = F(f"{lead.name}__time"), F(f"{lead.name}__root")
            joined = joined.alias(**dict(zip(_JOINED, theirs, strict=True)))
            listed = _in_period(joined, filters, order := _JOINED)
            index = _Index(_in_period(lead.rows(project_id), filters, OF_ROOT), OF_ROOT)
        else:
            listed = _in_period(roots.filter(project=project_id), filters, order := OWN)
            index = _Index(listed, OWN)
        if narrow := matches.narrowed(wanted.terms, listed, index.reach(bool(after))):
            turns = roots.filter(*narrow, *wanted.tests, lead.holds if lead else Q())
            return cls(_in_period(turns, filters, OWN))
        return cls(listed, order, index).where(*wanted.tests, *(t.holds for t in wanted.terms))

    def where(self, *tests: Q) -> Listing:
        return replace(self, turns=self.turns.filter(*tests), is_tested=True) if tests else self

    def stretch(self, after: PageKey | None) -> Stretch:
        bounds = [after.before(self.order)] if after else []
        if end := self._last(after, further=bool(after)):
            bounds.append(end.after(self.order, or_at=True))
        return Stretch(self.turns.filter(*bounds) if bounds else self.turns, end)

    def up_from(self, start: PageKey, end: PageKey | None, most: int) -> list[PageKey]:
        """The turns between two keys, the oldest first."""
        turns = self.turns.filter(start.after(self.order), end.before(self.order) if end else Q())
        return OWN.keys(turns.reverse()[:most])

    def back_from(self, after: PageKey, size: int) -> PageKey | None:
        """Where the page before this one is read from, unless that is the top of the list."""
        for further in (False, True):
            end = self._last(after, further, upwards=True)
            if len(found := self.up_from(after, end, size)) == size:
                return found[-1]
            if not end:
                break
        return end

    def _last(self, start: PageKey | None, further: bool, upwards: bool = False) -> PageKey | None:
        return self.index.last(start, further, upwards) if self.index and self.is_tested else None


def _in_period[M: Model](rows: QuerySet[M], filters: Filters, order: Order) -> QuerySet[M]:
    for lookup, moment in (("gte", filters.since), ("lt", filters.until)):
        if moment:
            rows = rows.filter(Q((f"{order.time}__{lookup}", nanoseconds(moment))))
    return order.newest_first(rows)


def stretch(project_id: int, filters: Filters, after: PageKey | None) -> Stretch:
    return Listing.of(project_id, filters, after).stretch(after)


def matching(project_id: int, filters: Filters) -> QuerySet[RootTurn]:
    """The whole list, which may take a test of every turn."""
    return Listing.of(project_id, filters).turns


def with_ids(ids: Iterable[str]) -> QuerySet[RootTurn]:
    return OWN.newest_first(RootTurn.objects.filter(id__among=list(ids)))


def tops(project_id: int) -> list[QuerySet[Turn]]:
    """Every row that is no child turn, in two parts, each of which has an index by time."""
    return [Turn.objects.filter(part, project=project_id) for part in (LISTED, UNLISTED)]


def oldest_first[T: Turn](turns: QuerySet[T], size: int) -> Iterator[list[T]]:
    """All of some turns, a batch at a time."""
    turns = turns.order_by("time", "id")
    batch = list(turns[:size])
    while batch:
        yield batch
        batch = list(turns.filter(PageKey.of(batch[-1]).later)[:size])


def counts(project_id: int) -> dict[str, int]:
    return totals.of_project(project_id)._asdict()


def nanoseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 1e6) * 1000
