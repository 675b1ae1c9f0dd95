"""The overview: charts of a period, and its agents, models and tools."""

from dataclasses import dataclass
from datetime import datetime
from urllib.parse import urlencode

from django import forms
from django.http import QueryDict
from django.urls import reverse
from django.utils import timezone

from studio.accounts.models import Project
from turns.diagnosis.measures import PERCENTILES, Figures
from turns.record.phrases import counted, duration
from turns.review.causes import State
from turns.store.figures import overview, periods
from turns.store.figures.periods import DAY, HOUR, MINUTE, Period
from turns.store.figures.sums import NAMED, By
from turns.store.searching.terms import Term
from turns.store.whole import moment
from turns.web import charts
from turns.web.charts import Bar, Charts
from turns.web.pages import Context

FEW_NAMES = 5
MOST_NAMES = 200

_USES = {By.MODEL: "step", By.TOOL: "call"}


class OverviewForm(forms.Form):
    """What cannot be read is named on the page and left out."""

    time = forms.ChoiceField(
        required=False,
        choices=[
            ("", f"Newest {periods.NEWEST:,} turns"),
            ("1h", "Last hour"),
            ("6h", "Last 6 hours"),
            ("24h", "Last 24 hours"),
            ("7d", "Last 7 days"),
            ("30d", "Last 30 days"),
            (periods.ALL, "All time"),
            ("range", "From and to…"),
        ],
    )
    since = forms.DateTimeField(required=False)
    until = forms.DateTimeField(required=False)
    agent = forms.CharField(required=False, strip=False)
    model = forms.CharField(required=False, strip=False)
    tool = forms.CharField(required=False, strip=False)
    state = forms.ChoiceField(required=False, choices=[(each.value, each) for each in State])

    def clean(self) -> None:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        if since and until and until <= since:
            self.add_error("until", "It must be later than the start.")

    def asked(self) -> periods.Asked:
        self.is_valid()
        data = self.cleaned_data
        return periods.Asked(data.get("time", ""), data.get("since"), data.get("until"))

    def shown_time(self) -> str:
        asked = self.asked()
        return (
            "range"
            if (asked.since or asked.until) and asked.name not in periods.RECENT
            else asked.name
        )

    def focus(self) -> tuple[By, str]:
        self.is_valid()
        named = ((by, name) for by in NAMED if (name := self.cleaned_data.get(by)))
        return next(named, (By.ALL, ""))

    def period_query(self) -> dict[str, str]:
        return {
            name: value for name in ("time", "since", "until") if (value := self.data.get(name))
        }


class Links:
    """Addresses of the list of turns, each for exactly the turns that some sum has counted."""

    def __init__(self, project: Project, period: Period) -> None:
        self.start, self.period = (
            f"{reverse('turns')}?{urlencode({'project': project.name})}",
            period,
        )

    def turns(self, by: By, name: str, bar: int | None = None) -> str:
        period = self.period
        since, until = (period.since, period.until) if bar is None else (bar, bar + period.bar)
        query = {"time": "range", "since": _typed(since), "until": _typed(until)}
        if by is not By.ALL:
            query["q"] = str(Term(by, name))
        return f"{self.start}&{urlencode(query, safe=':')}"


@dataclass(frozen=True, slots=True)
class Line:
    """A row of figures, in words. What was not recorded is empty."""

    name: str
    link: str
    figures: Figures
    share: str = ""  # of the most turns in its table, as a width
    focus: str = ""  # the address of its own charts

    @property
    def errors(self) -> str:
        return charts.share(self.figures.errors, self.figures.uses)

    @property
    def latency(self) -> dict[str, str]:
        known = self.figures.latency
        return {f"p{each}": duration(known[each]) if known else "" for each in PERCENTILES}

    @property
    def tokens(self) -> str:
        return charts.tokens(self.figures)

    @property
    def cost(self) -> str:
        return charts.cost(self.figures)


def timeline(project: Project, period: Period, by: By, name: str, as_table: bool) -> Context:
    links, found = Links(project, period), overview.timeline(project.id, period, by, name)
    bars = [
        Bar(
            (start - period.since) // period.bar,
            _span(start, start + period.bar),
            links.turns(by, name, start),
            figures,
        )
        for start, figures in found.bars.items()
    ]
    link, use = links.turns(by, name), _USES.get(by, "turn")
    drawn = Charts(bars, len(period.starts), found.total, link, use)
    return {
        "period": _span(period.since, period.until),
        "since": _typed(period.since),
        "until": _typed(period.until),
        "bar_length": _length(period.bar),
        "ticks": _ticks(period),
        "total": found.total,
        "turns_link": link,
        "use": use,
        "charts": [drawn.outcomes(), drawn.latency(), drawn.tokens(), drawn.cost()],
        "bar_lines": as_table and [Line(bar.label, bar.link, bar.figures) for bar in bars[::-1]],
    }


def breakdowns(project: Project, period: Period, query: QueryDict) -> list[Context]:
    links, tables, in_full = Links(project, period), [], query.get("every", "")
    kept = {name: value for name, value in query.items() if name not in (*NAMED, "page")}
    kept["project"] = project.name
    for by in [By(in_full)] if in_full in NAMED else NAMED:
        most = MOST_NAMES if by == in_full else FEW_NAMES
        found, count = overview.breakdown(project.id, period, by, most)
        top = max((figures.turns for figures in found.values()), default=0)
        lines = [
            Line(
                name,
                links.turns(by, name),
                figures,
                f"{figures.turns / top:.1%}",
                f"?{urlencode(kept | {by: name})}",
            )
            for name, figures in found.items()
        ]
        use = _USES.get(by, "run")
        tables.append({"by": by, "use": use, "lines": lines, "count": count, "full": by == in_full})
    return tables


def _local(seconds: int) -> datetime:
    return timezone.localtime(moment(seconds * 10**9))


def _typed(seconds: int) -> str:
    """As a time field holds it. The hour that the clocks repeat needs its offset too."""
    time = _local(seconds)
    repeated = time.replace(fold=0).utcoffset() != time.replace(fold=1).utcoffset()
    return (time if repeated else time.replace(tzinfo=None)).isoformat()


def _day(time: datetime) -> str:
    return f"{time.day} {time:%b}" + (f" {time.year}" if time.year != timezone.now().year else "")


def _span(since: int, until: int) -> str:
    first, last = _local(since), _local(until)
    day = "" if first.date() == last.date() else f"{_day(last)} "
    return f"{_day(first)} {first:%H:%M} – {day}{last:%H:%M}"


def _ticks(period: Period) -> list[str]:
    """At the start, the middle and the end."""
    length = period.until - period.since
    times = [_local(period.since + length * halves // 2) for halves in range(3)]
    return [f"{time:%H:%M}" if length <= DAY + 6 * HOUR else _day(time) for time in times]


def _length(seconds: int) -> str:
    units = ((DAY, "day"), (HOUR, "hour"), (MINUTE, "minute"))
    size, unit = next(each for each in units if seconds >= each[0])
    return unit if seconds == size else counted(seconds // size, unit)
