"""TURNS: a page of root turns, under an overview of the newest ones."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from django.utils import timezone

from studio.accounts.models import Project
from turns.diagnosis.findings import Finding
from turns.diagnosis.verdict import telling
from turns.models import RootTurn
from turns.record.outcomes import Outcome
from turns.review import standing
from turns.store import listing, traces_without_turns, verdicts
from turns.store.listing import Filters, Listing, Stretch
from turns.store.order import PageKey
from turns.store.searching.hits import Hit, hits_in
from turns.store.whole import moment
from turns.web.forms import TurnFilterForm
from turns.web.pages import Context
from turns.web.panes import marks
from turns.web.wording import Queued

PAGE = 50
FIRST_SCREEN = 20
FIRST_SCREEN_BESIDE = 12  # an open pane, where a row has two lines
MOST_KEPT = 500
OVERVIEW = 1000  # the overview reads this many turns, however many there are
BARS = 48
TRACE_COUNT_LIMIT = 1000

_OVERVIEWED = ("time", "outcome", "agent", "app", "user", "id")
_SECOND = 10**9
_BAR_SECONDS = (
    1,
    5,
    15,
    60,
    300,
    900,
    1800,
    3600,
    3 * 3600,
    6 * 3600,
    86400,
    7 * 86400,
    30 * 86400,
)
_UNSUCCESSFUL = {outcome.value for outcome in Outcome if outcome.unsuccessful}


@dataclass(slots=True)
class Bar:
    index: int
    since: str
    until: str
    turns: int
    unsuccessful: int
    height: float
    unsuccessful_height: float


class Line(NamedTuple):
    row: RootTurn
    queued: Queued | None
    finding: Finding | None
    stands: standing.Standing
    hit: Hit | None


def turn_list(project: Project, form: TurnFilterForm, through: str, size: int) -> Context:
    """`through` is the last row on a scrolled page, which new rows must not push off its end.

    A `size` of less than a page makes a first screen, whose rest the browser fetches.
    """
    filters, after = form.filters(), form.cleaned_data.get("after")
    found = of_any_outcome = Listing.of(project.id, filters, after)
    if filters.outcome:
        of_any_outcome = Listing.of(project.id, replace(filters, outcome=""))
    with suppress(ValueError):
        kept = found.up_from(PageKey.parse(through), after, MOST_KEPT)
        size = max(PAGE, len(kept) + 1)
        if len(kept) == MOST_KEPT:  # the page stays with the reader, and newer rows go on others
            after, size = kept[-1], MOST_KEPT
    top = of_any_outcome.stretch(None)
    newest = list(top.turns.values_list(*_OVERVIEWED)[: OVERVIEW + 1])
    if after or filters.outcome or not filters.q:
        rows, older = found.stretch(after).page(size)
    else:  # the search has found them already
        rows, older = Stretch(
            listing.with_ids(row[-1] for row in newest[: size + 1]), top.end
        ).page(size)
    queued = marks.queued(row.id for row in rows)
    findings = verdicts.findings_of(row.id for row in rows)
    hits = hits_in(rows, filters.q)
    stands = standing.of_turns(row.id for row in rows)
    return _overview(newest, bool(top.end), filters.outcome) | {
        "rows": [
            Line(
                row,
                queued.get(row.id),
                telling(row.record, findings[row.id]),
                stands[row.id],
                hits.get(row.id),
            )
            for row in rows
        ],
        "scripted": marks.scripted(row.id for row in rows),
        "list_is_begun": size < PAGE and older,
        "older": older,
        "is_short": older and len(rows) < size,
        "has_newer": bool(after),
        "newer": found.back_from(after, PAGE) if after else None,
        "trace_count": traces_without_turns.count_traces(project.id, TRACE_COUNT_LIMIT),
        "trace_count_limit": TRACE_COUNT_LIMIT,
        "is_filtered": filters != Filters(),
    }


def _overview(newest: list[Any], is_cut: bool, outcome: str) -> Context:
    is_cut, newest = is_cut or len(newest) > OVERVIEW, newest[:OVERVIEW]
    outcomes = Counter(row[1] for row in newest)
    return {
        "total": len(newest),
        "matches": outcomes[outcome],
        "is_cut": is_cut,
        "outcomes": [(each, outcomes[each]) for each in Outcome if outcomes[each]],
        "bars": _bars([(row[0] or 0, row[1]) for row in newest]) if newest else [],
        "suggestions": {
            name: sorted({str(row[column]) for row in newest if row[column]})[:100]
            for column, name in enumerate(("agent", "app", "user"), start=2)
        },
    }


def _bars(turns: list[tuple[int, str]]) -> list[Bar]:
    last, first = turns[0][0], turns[-1][0]
    needed = (last - first) // (BARS - 1) // _SECOND + 1
    width = next((seconds for seconds in _BAR_SECONDS if seconds >= needed), needed) * _SECOND
    start = (last // width - BARS + 1) * width
    counts = Counter((time - start) // width for time, _ in turns)
    bad = Counter((time - start) // width for time, outcome in turns if outcome in _UNSUCCESSFUL)
    scale = 30 / max(counts.values())

    def edge(index: int) -> str:
        return f"{timezone.localtime(moment(start + index * width)):%Y-%m-%dT%H:%M:%S}"

    def height(count: int) -> float:
        return round(max(count * scale, 2), 1) if count else 0

    return [
        Bar(
            index,
            edge(index),
            edge(index + 1),
            count,
            bad[index],
            height(count),
            height(bad[index]),
        )
        for index, count in sorted(counts.items())
    ]
