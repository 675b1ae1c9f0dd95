"""Ingests traces into PostgreSQL with one process and with two, and times the project's lock.

    DATABASE_URL=postgresql://… .venv/bin/python -m benchmarks.writers FOLDER [--turns 600]

A process reads a request, and then commits it while it holds the lock on its project's chain of
seals. The store is the database `size_writers` on that server, with new projects for each row.
"""

import argparse
import io
import secrets
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import Manager
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

from benchmarks import load
from benchmarks.stores import open_store

CASES = {"One": "a", "Two, one project": "aa", "Two, a project each": "ab"}
SPANS_PER_REQUEST = (512, 8)


class Run(NamedTuple):
    spans: int
    began: float
    ended: float
    waited: float  # seconds, for the lock
    held: float


def write(folder: Path, name: str, turns: int, batch: int, seed: int, start: Any) -> Run:
    open_store(folder, "writers")
    from studio.accounts import projects
    from turns.models import Origin
    from turns.store import seals
    from turns.store.commits.ingest import Ingest

    waits, holds, writing = [], [], seals.writing

    @contextmanager
    def timed(project_id: int) -> Iterator[Any]:
        asked = time.monotonic()
        with writing(project_id) as chain:
            waits.append((got := time.monotonic()) - asked)
            yield chain
        holds.append(time.monotonic() - got)

    def send(body: bytes) -> None:
        ingest = Ingest(project.id, "benchmark", Origin.LIVE)
        ingest.read("", io.BufferedReader(io.BytesIO(body)))
        assert not ingest.finish().refused

    project = projects.for_writing(name, "benchmark")
    send(load.make_load(4, -seed - 1000).bodies[0])  # loads the code and the prices
    with patch.object(load, "SPANS_PER_REQUEST", batch):
        made = load.make_load(turns, seed)
    start.wait()
    began = time.monotonic()
    with patch.object(seals, "writing", timed):
        for body in made.bodies:
            send(body)
    return Run(made.spans, began, time.monotonic(), sum(waits), sum(holds))


def measure(folder: Path, names: str, turns: int, batch: int) -> str:
    prefix = secrets.token_hex(4)
    with Manager() as manager, ProcessPoolExecutor(len(names)) as pool:
        start = manager.Barrier(len(names), timeout=300)
        futures = [
            pool.submit(write, folder, f"p{prefix}{name}", turns, batch, seed, start)
            for seed, name in enumerate(names)
        ]
        runs = [each.result() for each in futures]
    took = max(run.ended for run in runs) - min(run.began for run in runs)
    rate = sum(run.spans for run in runs) / took
    held = sum(run.held for run in runs) / took / len(set(names))
    waiting = sum(run.waited for run in runs) / took / len(runs)
    return f"{rate:,.0f} | {held:.0%} | {waiting:.0%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="keeps the signing key for that database")
    parser.add_argument("--turns", type=int, default=600, help="a quarter in small requests")
    options = parser.parse_args()
    print("| Processes | Spans a request | Spans/s | A lock is held | A process waits for it |")
    print("|---|--:|--:|--:|--:|")
    for batch, turns in zip(SPANS_PER_REQUEST, (options.turns, options.turns // 4), strict=True):
        for case, names in CASES.items():
            figures = measure(options.folder, names, turns, batch)
            print(f"| {case} | {batch} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
