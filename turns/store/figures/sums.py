"""Keeps the sums by time: a commit takes each turn's old share out, and puts its new one in."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from operator import attrgetter, sub
from typing import Any

import msgspec
from django.db.models import F, Q, QuerySet

from turns import models
from turns.diagnosis import measures
from turns.diagnosis.measures import Measures, add
from turns.record.model_names import get_canonical_model_name
from turns.record.turns import Step, ToolCall, Turn
from turns.store import seals
from turns.store.commits.rows import Growth, turn_id
from turns.store.figures import totals
from turns.store.figures.periods import BUCKETS, MINUTE, WEEK
from turns.store.sql import bulk, fetch
from turns.store.sql.snapshot import snapshot

_LARGEST = 2**50


class By(StrEnum):
    """What a series is of. All but the first are also fields of the search."""

    ALL = "all"
    AGENT = "agent"
    MODEL = "model"
    TOOL = "tool"
    CAUSE = "cause"


Series = dict[str, Measures]  # by `By` and name, with a space between
Sums = dict[tuple[int, int, str], Measures]  # by width, start and series

NAMED = (By.AGENT, By.MODEL, By.TOOL)

_EVERYTHING = f"{By.ALL} "


@dataclass
class Share:
    start: int | None
    outcome: str
    series: Series
    turns: int = 0  # this and the next two are its part of the project's totals
    steps: int = 0
    tool_calls: int = 0


def counts(growth: Growth) -> bool:
    """The one place that decides whether a root turn is in the overview and the causes."""
    return growth.is_turn and not (growth.folded and growth.folded.turns[0].is_sample)


class Update:
    """Make it before a commit's rows are written, and finish it once its findings are known."""

    def __init__(self, project_id: int, growths: list[Growth]) -> None:
        self.project_id, self.growths = project_id, growths
        self.old = _shares([row.id for growth in growths for row in growth.before])
        self.replaced = _replaced([growth for growth in growths if growth.kept])

    def finish(self, causes: Mapping[str, Iterable[str]]) -> None:
        """`causes` has the fingerprints of each root turn's findings."""
        new = {each.id: self._share(each, causes.get(each.id, ())) for each in self.growths}
        before = (row.thread_id for each in self.growths for row in each.before)
        threads = totals.threads_gained(new, before, (each.thread for each in self.growths))
        _exchange(self.project_id, self.old, new, threads)

    def _share(self, growth: Growth, causes: Iterable[str]) -> Share:
        folded = growth.folded
        assert folded
        series: Series = {}
        turns = len(folded.turns) - (not growth.is_turn)
        steps, calls = len(folded.steps), len(folded.calls)
        if growth.kept and growth.id in self.old:  # the fold has made only the turn's last part
            old, replaced = self.old[growth.id], self.replaced[growth.id]
            series = {name: dict(part) for name, part in old.series.items()}
            _count(series, replaced, -1)
            again = Counter(map(type, replaced))
            turns += old.turns + (not growth.was_turn) - again[Turn]
            steps += old.steps - again[Step]
            calls += old.tool_calls - again[ToolCall]
        _count(series, (*folded.turns, *folded.steps, *folded.calls), 1)
        series = {name: part for name, part in series.items() if part}
        series[_EVERYTHING] = measures.of_root(root := folded.turns[0])
        start = growth.time // (MINUTE * 10**9) * MINUTE if counts(growth) else None
        return Share(start, root.outcome.value, _with(series, causes), turns, steps, calls)


def forget(project_id: int, root_ids: Collection[str], thread_ids: Iterable[str | None]) -> None:
    """Takes root turns, which are in these threads, out of the sums. Use `seals.writing`."""
    _exchange(project_id, _shares(root_ids), {}, totals.threads_gained(root_ids, thread_ids, ()))


def set_causes(project_id: int, causes: Mapping[str, Iterable[str]]) -> None:
    """For root turns whose findings have changed while they have not."""
    old = _shares(causes)
    new = {id: replace(share, series=_with(share.series, causes[id])) for id, share in old.items()}
    _exchange(project_id, old, new)


def fault(project_id: int) -> str | None:
    for week in _wrong_weeks(project_id):
        day = time.strftime("%Y-%m-%d", time.gmtime(_bounded(week)))
        return f"the overview's sums for the week of {day} do not follow from the turns"
    return None


def _wrong_weeks(project_id: int) -> Iterator[int]:
    """The start of each week whose sums are not those of its turns' shares."""
    for week in _starts(project_id, WEEK, Q(start__isnull=False)):
        with snapshot():
            try:
                right = all(
                    {row["id"]: row for row in expected} == {r["id"]: r for r in held.values()}
                    for held, expected in _recounted(project_id, week)
                )
            except msgspec.DecodeError:
                right = False
        if not right:
            yield week


def recount(project_id: int) -> None:
    """Makes the sums again from the shares. Writers wait only while a wrong week is mended."""
    for week in _wrong_weeks(project_id):
        with seals.writing(project_id):
            for held, expected in _recounted(project_id, week):
                held.delete()
                bulk.put(models.Tally, expected)


def _starts(project_id: int, width: int, among: Q) -> list[int]:
    """Of the buckets of this width that hold a share or a sum."""
    shares = models.Share.objects.filter(among, project=project_id)
    found: set[int] = set()
    for rows in shares, _tallies(project_id, BUCKETS).filter(among):
        found.update(rows.values_list(F("start") / width * width, flat=True).distinct())
    return sorted(found)


def _tallies(project_id: int, widths: Collection[int]) -> QuerySet[models.Tally]:
    return models.Tally.objects.filter(project=project_id, by__in=list(By), width__in=widths)


def _recounted(project_id: int, week: int) -> Iterator[tuple[QuerySet[Any], list[bulk.Row]]]:
    """A week's stored sums with what they should be, in parts that take little memory."""
    *narrower, width, _ = BUCKETS
    whole: Sums = defaultdict(dict)
    in_week = Q(start__gte=week, start__lt=week + WEEK)
    for start in _starts(project_id, width, in_week):
        in_part = Q(start__gte=start, start__lt=start + width)
        rows = models.Share.objects.filter(in_part, project=project_id)
        shares = (Share(*row) for row in rows.values_list("start", "outcome", "series").iterator())
        expected = []
        for key, total in _sums(shares).items():
            if key[0] == WEEK:
                add(whole[key], total)
            else:
                expected.append(_row(project_id, key, total))
        yield _tallies(project_id, (*narrower, width)).filter(in_part), expected
    expected = [_row(project_id, key, total) for key, total in whole.items()]
    yield _tallies(project_id, [WEEK]).filter(in_week), expected


def _shares(root_ids: Collection[str]) -> dict[str, Share]:
    if not root_ids:
        return {}
    fields = "root start outcome series turns steps tool_calls"
    return {
        id: Share(*rest) for id, *rest in fetch.rows(models.Share, fields, root__among=root_ids)
    }


def _with(series: Series, causes: Iterable[str]) -> Series:
    """A cause's series has the whole of each turn that shows it."""
    others = {name: part for name, part in series.items() if not name.startswith(By.CAUSE)}
    return others | {f"{By.CAUSE} {cause}": series[_EVERYTHING] for cause in causes}


def _exchange(
    project_id: int, old: dict[str, Share], new: dict[str, Share], threads: int = 0
) -> None:
    bulk.run("DELETE FROM turns_share WHERE root_id = %s", [(id,) for id in old if id not in new])
    rows = [
        {"project_id": project_id, "root_id": id, **vars(share)}
        for id, share in new.items()
        if share != old.get(id)
    ]
    bulk.put(models.Share, rows)
    _apply(project_id, _sums(new.values(), less=old.values()))
    gains = map(sub, _size(new.values()), _size(old.values()), strict=True)
    totals.add(project_id, totals.Counts(threads, *gains))


def _size(shares: Collection[Share]) -> list[int]:
    return [sum(map(attrgetter(name), shares)) for name in ("turns", "steps", "tool_calls")]


def _replaced(resumed: list[Growth]) -> dict[str, list[Turn | Step | ToolCall]]:
    """The stored turns, steps and calls that a fold from a foothold has made again."""
    found = defaultdict(list)
    for model, kind in (
        (models.Turn, "turns"),
        (models.ModelStep, "steps"),
        (models.ToolCall, "calls"),
    ):
        groups: list[list[fetch.Conditions]] = [
            [{"root": each.id, "position__gt": each.kept}, _still_open(each, kind)]
            for each in resumed
        ]
        for id, record in fetch.rows_of_any(model, "root record", groups):
            found[id].append(record)
    return found


def _still_open(growth: Growth, kind: str) -> fetch.Conditions:
    early = [each for each in getattr(growth.folded, kind) if each.position <= growth.kept]
    if kind == "turns":  # one event can open a workflow and its first stage
        return {"id__among": [turn_id(growth.id, turn.key) for turn in early]}
    return {"root": growth.id, "position__among": [each.position for each in early]}


def _count(series: Series, records: Iterable[Turn | Step | ToolCall], sign: int) -> None:
    """Names are those in the columns that the search reads, so a sum agrees with its list."""
    for record in records:
        if isinstance(record, Step):
            name = record.model and get_canonical_model_name(record.model)
            by, part = "model ", measures.of_step(record)
        elif isinstance(record, ToolCall):
            by, name, part = "tool ", record.name, measures.of_call(record)
        else:
            by, name, part = "agent ", record.agent, measures.of_agent(record)
        if name := bulk.column_text(name):
            add(series.setdefault(by + name, {}), part, sign)


def _sums(shares: Iterable[Share], less: Iterable[Share] = ()) -> Sums:
    """Only the narrowest buckets are summed from shares, and each wider one from those below."""
    level: Sums = defaultdict(dict)
    for sign, some in (1, shares), (-1, less):
        for share in some:
            if share.start is not None:
                for name, part in share.series.items():
                    add(level[MINUTE, share.start, name], part | {share.outcome: 1}, sign)
    sums = level = {key: total for key, total in level.items() if total}
    for width in BUCKETS[1:]:
        below, level = level, {}
        for (_, start, name), part in below.items():
            if (key := (width, start - start % width, name)) in level:
                add(level[key], part)
            else:
                level[key] = part.copy()
        sums = sums | level
    return sums


def _apply(project_id: int, changes: Sums) -> None:
    if not changes:
        return
    keys = {_id(project_id, key): key for key in changes}
    for id, stored in fetch.rows(models.Tally, "id measures", id__among=keys):
        add(stored, changes[keys[id]])
        changes[keys[id]] = stored
    # An empty sum goes, and with it the name that only an erased turn had.
    emptied = [(id,) for id, key in keys.items() if not changes[key]]
    bulk.run("DELETE FROM turns_tally WHERE id = %s", emptied)
    bulk.put(models.Tally, [_row(project_id, key, sum) for key, sum in changes.items() if sum])


def _bounded(number: int) -> int:
    """Only a forged row leads beyond, and must not stop the check or the rebuild that finds it."""
    return max(min(number, _LARGEST), -_LARGEST)


def _id(project_id: int, key: tuple[int, int, str]) -> str:
    return f"{project_id} {key[0]} {key[1]} {key[2]}"


def _row(project_id: int, key: tuple[int, int, str], total: Measures) -> bulk.Row:
    width, start, series = key
    by, _, name = series.partition(" ")
    return {
        "id": _id(project_id, key),
        "project_id": project_id,
        "by": by,
        "name": name,
        "width": width,
        "start": _bounded(start),
        "turns": _bounded(measures.count_turns(total)),
        "errors": _bounded(total.get("errors", 0)),
        "measures": total,
    }
