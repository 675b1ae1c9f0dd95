"""Compare: choosing the second turn, and the two side by side."""

from collections.abc import Callable

from turns.models import Turn
from turns.record import phrases, turns
from turns.record.events import Usage
from turns.store.context import comparing, counterparts
from turns.web.pages import Context
from turns.web.tags import common


def choices(a: Turn, q: str) -> Context:
    suggested = [] if q else counterparts.suggested(a)
    listed = {each.row.id for each in suggested}
    found, stopped = counterparts.found(a, q)
    return {
        "page": "compare/choose.html",
        "part": "compare/choices.html",
        "a": a,
        "q": q,
        "suggested": suggested,
        "found": [each for each in found if each.row.id not in listed],
        "stopped": stopped,
    }


def of(a: Turn, b: Turn, start: int) -> Context:
    found = comparing.compare(a, b, start or None)
    first = found.lines[0].number
    return {
        "page": "compare/page.html",
        "part": "compare/comparison.html",
        "found": found,
        "sides": (("A", found.a), ("B", found.b)),
        "differences": _differences(a.record, b.record),
        "first": first,
        "last": found.lines[-1].number,
        "earlier": max(first - comparing.PAGE, 1) if first > 1 else None,
        "at_divergence": found.divergence and max(found.divergence - comparing.LEAD_IN, 1),
        "compared_steps": comparing.STEPS,
    }


def _differences(a: turns.Turn, b: turns.Turn) -> dict[str, str]:
    """B less A, for each figure that both records give in full."""
    ours, theirs = a.total_usage, b.total_usage
    found = {}
    if not (a.total_uncounted_steps or b.total_uncounted_steps):
        found["input"] = _signed(ours.input, theirs.input, common.thousands)
        found["output"] = _signed(ours.output, theirs.output, common.thousands)
        if not (ours.unpriced or theirs.unpriced):
            found["cost"] = _signed(
                ours.cost, theirs.cost, lambda cost: common.cost(Usage(cost=cost))
            )
    if not (a.runs_past_last_seen or b.runs_past_last_seen):
        found["time"] = _signed(a.duration, b.duration, phrases.duration)
    return found


def _signed(a: int | None, b: int | None, shown: Callable[[int], str]) -> str:
    if a is None or b is None or a == b:
        return ""
    return f"{'+' if b > a else '−'}{shown(abs(b - a))}"
