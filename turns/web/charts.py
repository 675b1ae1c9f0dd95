"""Lays out the overview's four charts. Coordinates are percentages, so text never stretches."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from django.utils.html import escape
from django.utils.safestring import SafeString

from turns.diagnosis.measures import PERCENTILES, Figures
from turns.record.outcomes import Outcome
from turns.record.phrases import counted, duration
from turns.web import wording

_LEAST_HEIGHT = 2.5  # so that one failure among thousands can be seen and hit
_SECOND = 10**9
_DURATION_TOPS = (
    *(n * 10**power for power in range(6, 10) for n in (2, 4, 10)),
    *(n * _SECOND for n in (20, 40, 60, 120, 240, 600, 1200, 2400, 3600)),
)


@dataclass(frozen=True, slots=True)
class Bar:
    index: int
    label: str
    link: str  # to its turns
    figures: Figures


@dataclass(frozen=True, slots=True)
class Key:
    tone: str
    label: str
    value: str
    link: str = ""


@dataclass(slots=True)
class Chart:
    id: str
    title: str
    headline: str = ""
    note: str = ""
    keys: list[Key] = field(default_factory=list)
    scale: tuple[str, ...] = ()  # at the top, and halfway up
    marks: str = ""


class Charts:
    def __init__(self, bars: list[Bar], slots: int, total: Figures, link: str, use: str) -> None:
        """`link` leads to all the turns. `use` says what was timed: a turn, a step or a call."""
        self.bars, self.width, self.total, self.link, self.use = bars, 100 / slots, total, link, use

    def outcomes(self) -> Chart:
        total = self.total
        top = _round_top(max((bar.figures.turns for bar in self.bars), default=0))
        marks = []
        for bar in self.bars:
            counts = bar.figures.outcomes
            marks.append(self._mark(bar, bar.link, counted(bar.figures.turns, "turn"), ""))
            for (outcome, count), rect in zip(
                counts.items(), self._stack(bar, list(counts.items()), top), strict=True
            ):
                words = f"{count:,} {_label(outcome)} of {counted(bar.figures.turns, 'turn')}"
                marks.append(_linked(f"{bar.link}&outcome={outcome}", bar.label, words, rect))
        keys = [
            Key(outcome, _label(outcome), f"{count:,}", f"{self.link}&outcome={outcome}")
            for outcome, count in total.outcomes.items()
        ]
        note = f"{share(total.unsuccessful, total.turns)} unsuccessful" if total.turns else ""
        headline = counted(total.turns, "turn")
        return Chart("outcomes", "Outcomes", headline, note, keys, _scale(top, short), _svg(marks))

    def latency(self) -> Chart:
        chart, total = Chart("latency", f"Latency of a {self.use}"), self.total
        if not total.latency:
            return chart
        bars = [bar for bar in self.bars if bar.figures.latency]
        most = max(bar.figures.latency[PERCENTILES[-1]] for bar in bars)
        hour = 3600 * _SECOND
        top = next((top for top in _DURATION_TOPS if top >= most), _round_top(most / hour) * hour)
        marks = [line for percent in PERCENTILES[::-1] for line in self._line(bars, percent, top)]
        for bar in bars:
            latency = bar.figures.latency
            dots = (
                '<circle class="p{}" cx="{}" cy="{}" r="2.25"/>'.format(
                    percent, *self._point(bar, percent, top)
                )
                for percent in PERCENTILES[::-1]
            )
            words = " · ".join(f"p{p} {duration(latency[p])}" for p in PERCENTILES)
            marks.append(self._mark(bar, bar.link, _of_turns(words, bar), "".join(dots)))
        chart.headline, chart.note = duration(total.latency[50]), "median"
        chart.keys = [Key(f"p{p}", f"p{p}", duration(n)) for p, n in total.latency.items()]
        chart.scale, chart.marks = _scale(top, _round_duration), _svg(marks)
        return chart

    def tokens(self) -> Chart:
        chart, total = Chart("tokens", "Tokens"), self.total
        if total.tokens is None:
            return chart

        def parts(figures: Figures) -> list[tuple[str, int]]:
            both = (("input", figures.input), ("output", figures.output))
            return [(name, count) for name, count in both if count is not None]

        def words(figures: Figures) -> str:
            counts = " · ".join(f"{count:,} {name}" for name, count in parts(figures))
            return "≥ " * bool(figures.lacking_tokens) + counts

        chart.headline, chart.note = tokens(total), self._lacking(total.lacking_tokens)
        chart.keys = [Key(name, name, short(count)) for name, count in parts(total)]
        chart.scale, chart.marks = self._amounts(parts, words, short)
        return chart

    def cost(self) -> Chart:
        chart, total = Chart("cost", "Cost"), self.total
        if total.cost is None:
            chart.note = "no known price" if total.tokens else ""
            return chart

        def parts(figures: Figures) -> list[tuple[str, int]]:
            return [] if figures.cost is None else [("cost", figures.cost)]

        chart.headline, chart.note = cost(total), self._lacking(total.lacking_cost)
        chart.keys = [Key("cost", "US dollars, at list prices", "")]
        chart.scale, chart.marks = self._amounts(parts, cost, _round_dollars)
        return chart

    def _lacking(self, count: int) -> str:
        return f"not recorded for {counted(count, self.use)}" if count else ""

    def _amounts(
        self,
        parts: Callable[[Figures], list[tuple[str, int]]],
        words: Callable[[Figures], str],
        scale: Callable[[int], str],
    ) -> tuple[tuple[str, ...], str]:
        stacks = [(bar, stack) for bar in self.bars if (stack := parts(bar.figures))]
        top = _round_top(max(sum(count for _, count in stack) for _, stack in stacks))
        marks = [
            self._mark(
                bar,
                bar.link,
                _of_turns(words(bar.figures), bar),
                "".join(self._stack(bar, stack, top)),
            )
            for bar, stack in stacks
        ]
        return _scale(top, scale), _svg(marks)

    def _stack(self, bar: Bar, parts: Sequence[tuple[str, int]], top: int) -> Iterator[str]:
        heights = [max(100 * count / top, _LEAST_HEIGHT) if count > 0 else 0 for _, count in parts]
        fit, y = 100 / max(sum(heights), 100), 100.0
        across = f'x="{(bar.index + 0.1) * self.width:.2f}%" width="{0.8 * self.width:.2f}%"'
        for (tone, _), height in zip(parts, heights, strict=True):
            y -= height * fit
            yield f'<rect class="{tone}" {across} y="{y:.1f}%" height="{height * fit:.1f}%"/>'

    def _mark(self, bar: Bar, link: str, words: str, shapes: str) -> str:
        """The whole height of a bar's place can be clicked."""
        across = f'x="{bar.index * self.width:.2f}%" width="{self.width:.2f}%"'
        return _linked(
            link, bar.label, words, f'<rect class="slot" {across} height="100%"/>{shapes}'
        )

    def _point(self, bar: Bar, percent: int, top: int) -> tuple[str, str]:
        y = 100 - 100 * bar.figures.latency[percent] / top
        return f"{(bar.index + 0.5) * self.width:.2f}%", f"{y:.1f}%"

    def _line(self, bars: list[Bar], percent: int, top: int) -> Iterator[str]:
        """It breaks where nothing was timed."""
        for left, right in pairwise(bars):
            if right.index == left.index + 1:
                ends = (*self._point(left, percent, top), *self._point(right, percent, top))
                yield '<line class="p{}" x1="{}" y1="{}" x2="{}" y2="{}"/>'.format(percent, *ends)


def sparkline(counts: list[int]) -> str:
    """A path in a box of 60 by 20."""
    width, top = 60 / len(counts), max(counts)
    return "".join(
        f"M{index * width:.2f} 20v-{max(20 * count / top, 2):.1f}h{width * 0.8:.2f}V20z"
        for index, count in enumerate(counts)
        if count
    )


def tokens(figures: Figures) -> str:
    if figures.tokens is None:
        return ""
    return "≥ " * bool(figures.lacking_tokens) + short(figures.tokens)


def cost(figures: Figures) -> str:
    if figures.cost is None:
        return ""
    return "≥ " * bool(figures.lacking_cost) + wording.dollars(figures.cost)


def share(part: int, whole: int) -> str:
    """Never rounded to none or to all."""
    percent = round(100 * part / whole) if part else 0
    return (
        "<1%"
        if part and not percent
        else ">99%"
        if percent == 100 and part < whole
        else f"{percent}%"
    )


def short(count: int) -> str:
    for size, sign in ((10**9, "B"), (10**6, "M"), (10**3, "k")):
        if count >= max(size, 10_000):
            return f"{count / size:,.1f}".removesuffix(".0") + sign
    return f"{count:,}"


def _label(outcome: Outcome) -> str:
    return wording.OUTCOMES[outcome][1]


def _of_turns(words: str, bar: Bar) -> str:
    return f"{words}\n{counted(bar.figures.turns, 'turn')}"


def _linked(link: str, when: str, words: str, shapes: str) -> str:
    tip = escape(f"{when}\n{words}")
    return f'<a href="{escape(link)}" tabindex="-1" data-tip="{tip}">{shapes}</a>'


def _svg(marks: list[str]) -> str:
    """All text in the marks has been escaped by `_linked`."""
    return SafeString("".join(marks))


def _round_top(most: float) -> int:
    """A round number, whose half is whole too."""
    unit = 10 ** int(math.log10(max(most, 1)))
    return int(
        next(n * unit for n in (1, 2, 3, 4, 6, 8, 10) if n * unit >= most and n * unit % 2 == 0)
    )


def _scale(top: int, words: Callable[[int], str]) -> tuple[str, ...]:
    return words(top), words(top // 2)


def _round_duration(nanoseconds: int) -> str:
    words = duration(nanoseconds)
    return words.replace(".0 s", " s").removesuffix(" 0 s").removesuffix(" 0 min")


def _round_dollars(billionths: int) -> str:
    return f"${billionths / 1e9:,.9f}".rstrip("0").removesuffix(".")
