"""What the overview adds up. Every measure is a whole number, so it can be taken out again."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate

from turns.record.events import Usage
from turns.record.outcomes import CallStatus, Outcome
from turns.record.turns import Step, ToolCall, Turn, duration_of

# A word names a count. A number names a bin of the histogram of durations. Zeros are left out.
Measures = dict[str, int]

PERCENTILES = (50, 95, 99)

# From a microsecond to beyond a century, each edge 5% above the last.
_EDGES = list(accumulate(range(760), lambda edge, _: edge + edge // 20, initial=1000))
_BINS = [str(number) for number in range(len(_EDGES) + 1)]
_OUTCOMES = tuple(Outcome)


def add(total: Measures, more: Measures, sign: int = 1) -> None:
    for name, count in more.items():
        if count := total.get(name, 0) + sign * count:
            total[name] = count
        else:
            total.pop(name, None)


def of_root(turn: Turn) -> Measures:
    """A root turn with all its children."""
    return _of_turn(turn, turn.total_usage, turn.total_uncounted_steps)


def of_agent(turn: Turn) -> Measures:
    """One agent's turn, with the tokens of its own steps only."""
    return _of_turn(turn, turn.usage, turn.uncounted_steps)


def of_step(step: Step) -> Measures:
    use = _use(step.error is not None, duration_of(step.attempts[-1]))
    return _with_usage(use, step.usage, lacking=bool(step.pieces) and not step.usage)


def of_call(call: ToolCall) -> Measures:
    ran = call.status in (CallStatus.OK, CallStatus.ERROR)
    return _use(call.status is CallStatus.ERROR, duration_of(call) if ran else None)


def _of_turn(turn: Turn, usage: Usage, uncounted_steps: int) -> Measures:
    settled = turn.outcome.settled
    use = _use(turn.outcome.unsuccessful, turn.duration if settled else None)
    opaque = settled and not (usage or turn.steps or turn.children)
    return _with_usage(use, usage, lacking=opaque or bool(uncounted_steps))


def _use(failed: bool, duration: int | None) -> Measures:
    use = {"uses": 1, "errors": 1} if failed else {"uses": 1}
    if duration is not None:
        use[_BINS[bisect_right(_EDGES, duration)]] = 1
    return use


def _with_usage(use: Measures, usage: Usage, lacking: bool) -> Measures:
    """Counts who gave each amount too, since a sum of none is not a sum of zero."""
    if usage.input is not None:
        use["input"], use["with input"] = usage.input, 1
    if usage.output is not None:
        use["output"], use["with output"] = usage.output, 1
    if usage.cost is not None:
        use["cost"], use["with cost"] = usage.cost, 1
    if lacking or (usage.input is None) != (usage.output is None):
        use["lacking tokens"] = 1
    if lacking or usage.unpriced or (usage and usage.cost is None):
        use["lacking cost"] = 1
    return use


@dataclass(frozen=True, slots=True)
class Figures:
    """Summed measures, read out. None stands for what no record gave."""

    outcomes: dict[Outcome, int]  # of root turns
    uses: int  # turns, model steps or tool calls; all that follows is about these
    errors: int
    timed: int
    latency: dict[int, int]  # nanoseconds by percentile; empty if nothing was timed
    input: int | None
    output: int | None
    cost: int | None  # billionths of a US dollar
    lacking_tokens: int
    lacking_cost: int

    @classmethod
    def of(cls, measures: Measures) -> Figures:
        bins = sorted((int(name), count) for name, count in measures.items() if name.isdigit())
        ranks = list(accumulate(count for _, count in bins))
        timed = ranks[-1] if ranks else 0

        def percentile(percent: int) -> int:
            """The middle of the bin that holds the duration of that rank."""
            bin = bins[bisect_right(ranks, (timed * percent - 1) // 100)][0]
            return (_EDGES[bin - 1] + _EDGES[bin]) // 2 if bin else 0

        def amount(name: str) -> int | None:
            return measures.get(name, 0) if f"with {name}" in measures else None

        return cls(
            {outcome: measures[outcome] for outcome in _OUTCOMES if outcome in measures},
            measures.get("uses", 0),
            measures.get("errors", 0),
            timed,
            {percent: percentile(percent) for percent in PERCENTILES if timed > 0},
            amount("input"),
            amount("output"),
            amount("cost"),
            measures.get("lacking tokens", 0),
            measures.get("lacking cost", 0),
        )

    @property
    def turns(self) -> int:
        return sum(self.outcomes.values())

    @property
    def unsuccessful(self) -> int:
        return sum(count for outcome, count in self.outcomes.items() if outcome.unsuccessful)

    @property
    def tokens(self) -> int | None:
        if self.input is None and self.output is None:
            return None
        return (self.input or 0) + (self.output or 0)


def count_turns(measures: Measures) -> int:
    return sum(filter(None, map(measures.get, _OUTCOMES)))


def summed(parts: Iterable[Measures]) -> Measures:
    total: Measures = {}
    for part in parts:
        add(total, part)
    return total
