"""The order of turns in lists, and a place in it."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from django.db.models import Model, Q, QuerySet

from turns.models import Turn

_PAGE_KEY = re.compile(r"(\d{1,18}|[1-8]\d{18})-([0-9a-f]{20})")


class Order(NamedTuple):
    """Where a query has each turn's time and id. An index serves it only by its own columns."""

    time: str
    id: str

    def newest_first[M: Model](self, rows: QuerySet[M]) -> QuerySet[M]:
        return rows.order_by(f"-{self.time}", f"-{self.id}")

    def keys(self, rows: QuerySet[Any]) -> list[PageKey]:
        return [PageKey(*row) for row in rows.values_list(*self)]


OWN = Order("time", "id")
OF_ROOT = Order("time", "root")  # of rows that hold their root turn's time


@dataclass(frozen=True, slots=True, order=True)
class PageKey:
    """A turn's place in the order of lists."""

    time: int
    id: str

    @classmethod
    def of(cls, turn: Turn) -> PageKey:
        return cls(turn.time or 0, turn.id)

    @classmethod
    def parse(cls, text: str) -> PageKey:
        if not (match := _PAGE_KEY.fullmatch(text)):
            raise ValueError(f"{text[:60]!r} is not a cursor that this list gave out")
        return cls(int(match[1]), match[2])

    def __str__(self) -> str:
        return f"{self.time}-{self.id}"

    @property
    def earlier(self) -> Q:
        return self.before(OWN)

    @property
    def later(self) -> Q:
        return self.after(OWN)

    def before(self, by: Order) -> Q:
        return Q((f"{by.time}__lte", self.time)) & ~self._tied(by, "gte")

    def after(self, by: Order, or_at: bool = False) -> Q:
        return Q((f"{by.time}__gte", self.time)) & ~self._tied(by, "lt" if or_at else "lte")

    def _tied(self, by: Order, lookup: str) -> Q:
        return Q((by.time, self.time), (f"{by.id}__{lookup}", self.id))
