"""The buckets of time that sums are kept in, and the periods that can be made of them."""

import math
import time
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Q

from turns.models import Share

MINUTE, HOUR, DAY, WEEK = 60, 3600, 86400, 7 * 86400
BUCKETS = (MINUTE, 15 * MINUTE, 6 * HOUR, WEEK)  # each a multiple of the one before
RECENT = {"1h": HOUR, "6h": 6 * HOUR, "24h": DAY, "7d": WEEK, "30d": 30 * DAY}
ALL = "all"
NEWEST = 1000  # the turns that a period covers when none is asked for
MOST_BARS = 60

_FEWEST_BARS = 30
_END_OF_TIME = 2**63 // 10**9
_BARS = (
    *(minutes * MINUTE for minutes in (1, 5, 15, 30)),
    *(hours * HOUR for hours in (1, 2, 6, 12)),
    *(days * DAY for days in (1, 2)),
)


@dataclass(frozen=True, slots=True)
class Period:
    """A whole number of bars, in seconds since 1970. It includes `since` but not `until`."""

    since: int
    until: int
    bar: int

    @classmethod
    def around(cls, since: int, until: int) -> Period:
        since = min(max(since, 0), _END_OF_TIME)
        until = min(max(until, since + 1), _END_OF_TIME + 1)
        least = -((since - until) // MOST_BARS)
        bar = next((bar for bar in _BARS if bar >= least), _up(least, WEEK))
        return cls(since - since % bar, _up(until, bar), bar)

    @property
    def starts(self) -> range:
        return range(self.since, self.until, self.bar)

    @property
    def padded(self) -> Period:
        """With enough earlier bars to make a chart."""
        since = max(self.until - _FEWEST_BARS * self.bar, 0)
        return Period(min(self.since, since), self.until, self.bar)

    @property
    def in_bars(self) -> Q:
        """The widest buckets of which each lies within one bar."""
        width = max(width for width in BUCKETS if self.bar % width == 0)
        return Q(width=width, start__gte=self.since, start__lt=self.until)

    @property
    def in_whole(self) -> list[Q]:
        """The fewest buckets that make up the period: wide ones inside, narrow ones at its ends."""
        runs, since, until = [], self.since, self.until
        for width, wider in zip(BUCKETS, (*BUCKETS[1:], None), strict=True):
            if wider is None or _up(since, wider) >= until - until % wider:
                runs.append((width, since, until))
                break
            inner = _up(since, wider), until - until % wider
            runs += [(width, since, inner[0]), (width, inner[1], until)]
            since, until = inner
        return [Q(width=width, start__gte=a, start__lt=b) for width, a, b in runs if a < b]


@dataclass(frozen=True, slots=True)
class Asked:
    name: str = ""  # one of RECENT, or ALL
    since: datetime | None = None
    until: datetime | None = None


def chosen(project_id: int, asked: Asked, first_seen: int | None = None) -> Period:
    """An end that is left open is where the turns end, however long ago that was.

    With nothing asked, the period covers the newest turns, or else all from `first_seen` on.
    """
    now = int(time.time())
    if length := RECENT.get(asked.name):
        bar = Period.around(0, length).bar
        return Period(_up(now + 1, bar) - length, _up(now + 1, bar), bar)
    shares = Share.objects.filter(project=project_id, start__isnull=False).order_by("-start")
    starts = shares.values_list("start", flat=True)
    until = math.ceil(asked.until.timestamp()) if asked.until else (starts.first() or now) + 1
    if asked.since:
        return Period.around(int(asked.since.timestamp()), until)
    if first_seen is not None:
        since: int | None = first_seen // 10**9
    else:
        newest = starts[NEWEST - 1 : NEWEST] if asked == Asked() else ()
        since = next(iter(newest), None) or starts.last()
    return Period.around(min(now if since is None else since, until - 1), until).padded


def _up(seconds: int, width: int) -> int:
    return seconds + -seconds % width
