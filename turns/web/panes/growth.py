"""The charts of how a thread's context and cost grow."""

from dataclasses import dataclass

from turns.models import Turn
from turns.record.events import Usage
from turns.store.context import growth
from turns.store.context.growth import Grown
from turns.web.tags import common

LEAST_SLOTS = 12  # so that the bars of a short thread are not wide


@dataclass(frozen=True, slots=True)
class Bar:
    """Lengths are shares of the chart, and `own` is the top of the bar: what its turn added."""

    turn: str
    title: str
    x: str
    width: str
    y: str
    height: str
    own: str


@dataclass(frozen=True, slots=True)
class Chart:
    name: str
    title: str
    figure: str
    bars: list[Bar]


def of_page(rows: list[Turn], is_whole: bool) -> tuple[list[Chart], dict[str, Grown]]:
    """The charts for a page of a thread, and each turn's figures by its id."""
    grown = growth.of_turns([row for row in rows if row.is_root])
    charts = [_context(grown), _spending(grown, is_whole)] if len(grown) > 1 else []
    return list(filter(None, charts)), {each.row.id: each for each in grown}


def _context(grown: list[Grown]) -> Chart | None:
    sizes = [each.context for each in grown if each.context]
    if not sizes:
        return None
    heights = [(each.context or 0, each.context or 0) for each in grown]
    labels = [f"{each.context:,} tokens" if each.context else "not recorded" for each in grown]
    peak = f", at most {max(sizes):,}" if max(sizes) not in (sizes[0], sizes[-1]) else ""
    figure = f"{sizes[0]:,} → {sizes[-1]:,} tokens{peak}"
    return Chart(
        "context", "Context at the end of each turn", figure, _bars(grown, heights, labels)
    )


def _spending(grown: list[Grown], is_whole: bool) -> Chart | None:
    """In dollars, or in tokens if no model of the thread has a price."""
    total = grown[-1].so_far
    is_priced = bool(total.cost)

    def amount(usage: Usage) -> int:
        return usage.cost or 0 if is_priced else (usage.input or 0) + (usage.output or 0)

    def label(usage: Usage) -> str:
        return common.cost(usage) or "unknown" if is_priced else f"{amount(usage):,} tokens"

    if not amount(total):
        return None
    spent = [(each.so_far, each.row.record.total_usage) for each in grown]
    heights = [(amount(so_far), amount(own)) for so_far, own in spent]
    labels = [
        f"{label(own) if own else 'not recorded'}; {label(so_far)} so far" for so_far, own in spent
    ]
    title = (
        f"{'Cost' if is_priced else 'Tokens spent'} so far{'' if is_whole else ', on this page'}"
    )
    figure = "≥ " * bool(grown[-1].uncounted and not (is_priced and total.unpriced)) + label(total)
    figure += "" if is_priced or total.cost == 0 else " · cost unknown"
    return Chart("cost", title, figure, _bars(grown, heights, labels))


def _bars(grown: list[Grown], heights: list[tuple[int, int]], labels: list[str]) -> list[Bar]:
    slot, top = 1 / max(len(grown), LEAST_SLOTS), max(height for height, _ in heights)
    return [
        Bar(
            each.row.id,
            f"{each.row.request[:80] or 'Turn'}: {label}",
            *(
                f"{share:.2%}"
                for share in (at * slot, slot * 0.8, 1 - height / top, height / top, own / top)
            ),
        )
        for at, (each, (height, own), label) in enumerate(zip(grown, heights, labels, strict=True))
    ]
