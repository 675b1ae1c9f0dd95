"""Reads the sums. The cost depends on the bars and the names in a period, never on its turns."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import reduce
from operator import or_

from django.db.models import F, Q, QuerySet, Sum

from turns.diagnosis.measures import Figures, Measures, add, summed
from turns.models import Tally
from turns.record.model_names import get_canonical_model_name
from turns.store.figures.periods import Period
from turns.store.figures.sums import By
from turns.store.sql.bulk import column_text


@dataclass(frozen=True, slots=True)
class Timeline:
    total: Figures
    bars: dict[int, Figures]  # by start, for those with any turn


def timeline(project_id: int, period: Period, by: By = By.ALL, name: str = "") -> Timeline:
    name = get_canonical_model_name(name) if by is By.MODEL else name
    rows = Tally.objects.filter(period.in_bars, project=project_id, by=by, name=column_text(name))
    bars: dict[int, Measures] = defaultdict(dict)
    for start, measures in rows.values_list("start", "measures"):
        add(bars[start - start % period.bar], measures)
    figures = {start: Figures.of(bars[start]) for start in sorted(bars)}
    return Timeline(Figures.of(summed(bars.values())), figures)


def tallies(project_id: int, period: Period, by: By) -> QuerySet[Tally]:
    """The fewest rows that add up to the period."""
    # With every column in each alternative, both databases take one run of the index for each.
    runs = (run & Q(project=project_id, by=by) for run in period.in_whole)
    return Tally.objects.filter(reduce(or_, runs))


def breakdown(project_id: int, period: Period, by: By, most: int) -> tuple[dict[str, Figures], int]:
    """The figures of the names with the most errors, then turns, and how many names there are."""
    rows = tallies(project_id, period, by)
    ranked = list(rows.values_list("name").annotate(e=Sum("errors"), n=Sum("turns")))
    ranked.sort(key=lambda row: (-row[1], -row[2], row[0]))
    totals: dict[str, Measures] = {name: {} for name, *_ in ranked[:most]}
    for name, measures in rows.filter(name__among=totals).values_list("name", "measures"):
        add(totals[name], measures)
    return {name: Figures.of(total) for name, total in totals.items()}, len(ranked)


def trends(project_id: int, period: Period, by: By, names: Collection[str]) -> dict[str, list[int]]:
    """For each name, its turns in each bar."""
    found = {name: [0] * len(period.starts) for name in names}
    rows = Tally.objects.filter(period.in_bars, project=project_id, by=by, name__among=names)
    bars = rows.annotate(bar=(F("start") - period.since) / period.bar).values_list("name", "bar")
    for name, bar, turns in bars.annotate(n=Sum("turns")):
        found[name][bar] = turns
    return found
