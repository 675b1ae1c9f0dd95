"""What a row is, and how it is timed and printed."""

import resource
import statistics
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import psutil

HEAD = (
    "| What | Sizes | Small, ms | Large, ms | Input × | Time × | Large ÷ floor |\n"
    "|---|---|--:|--:|--:|--:|---|"
)

Work = Callable[[], Any]
Prepare = Callable[[int], Work]  # untimed: takes a size, and gives the work to time


@dataclass(frozen=True)
class Sizes:
    small: int
    large: int
    unit: str


@dataclass(frozen=True)
class Floor:
    name: str
    prepare: Prepare
    repeats: int = 3


@dataclass(frozen=True)
class Row:
    name: str
    sizes: Sizes
    prepare: Prepare  # called anew for each repeat
    floor: Floor | None = None
    repeats: int = 1
    warms_up: bool = True  # a server's first such request loads code and templates


class Stopwatch:
    def __init__(self, counts_cpu: bool) -> None:
        self.clock = _cpu_time if counts_cpu else time.perf_counter
        self.floors: dict[tuple[Floor, int], float] = {}

    def line(self, row: Row) -> str:
        sizes = row.sizes
        if row.warms_up and row.repeats == 1:
            row.prepare(sizes.small)()
        small = self.median(row.prepare, sizes.small, row.repeats)
        large = self.median(row.prepare, sizes.large, row.repeats)
        cells = [
            row.name,
            f"{sizes.small:,} / {sizes.large:,} {sizes.unit}",
            f"{small * 1000:,.0f}",
            f"{large * 1000:,.0f}",
            f"{sizes.large / sizes.small:,.0f}",
            f"{large / small:,.1f}",
            f"{large / self.floor(row.floor, sizes.large):,.1f} × {row.floor.name}"
            if row.floor
            else "",
        ]
        return f"| {' | '.join(cells)} |"

    def floor(self, floor: Floor, size: int) -> float:
        if (floor, size) not in self.floors:
            self.floors[floor, size] = self.median(floor.prepare, size, floor.repeats)
        return self.floors[floor, size]

    def median(self, prepare: Prepare, size: int, repeats: int) -> float:
        times = []
        for _ in range(repeats):
            work = prepare(size)
            began = self.clock()
            work()
            times.append(self.clock() - began)
        return statistics.median_low(times)


def _cpu_time() -> float:
    """Of this process and all that it has started. Linux names a process's clock by its id."""
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    total = ended.ru_utime + ended.ru_stime
    for child in psutil.Process().children(recursive=True):
        with suppress(OSError):  # it has just ended
            total += time.clock_gettime(~child.pid << 3 | 2)
    return total + time.process_time()
