"""Times each list, search, chart, queue and audit page at 10,000 turns and at a million.

    .venv/bin/python -m benchmarks.size FOLDER [--turns N] [--repeats N] [--only PATTERN]

The first run fills two stores, and keeps them in the folder. With DATABASE_URL set, they are the
databases `size_small` and `size_large` on that server. Each has 10,000 ingested turns, and the rest
of the large one is copied from those in SQL. Requests go through Django's test client, with no
socket. Last, each run ingests 2,000 more turns into each store, and times that.
"""

import argparse
import gc
import math
import re
import statistics
import time
from collections.abc import Callable
from concurrent.futures import Executor, ProcessPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.stores import open_store

SMALL = 10_000
THREADS_INGESTED = 100  # in one commit
SEARCHES = (
    *("rare", "common", "early", "word7", "absent", '"has shipped"', '"shipped has"', "{session}"),
    *("tool:rare", "tool:common", "agent:rare", "agent:agent-1", "model:sample-model"),
    *("finding:{finding}", "cause:{cause}", "user:user-7", "label:rare", "label:common"),
    *("assignee:reviewer-b", "review:accepted", "review:queued", "review:unreviewed"),
    *("common tool:common outcome:failed", "order label:rare", "rare late", "early late", "%3F%3F"),
    *("label:common outcome:failed", "review:queued word7"),
)
LISTS = (
    *("", "outcome=failed", "outcome=cancelled", "agent=rare", "agent=rare&outcome=completed"),
    *(f"q={search}" for search in SEARCHES),
)
PATHS = (
    *(f"/api/v1/turns?{query}" for query in LISTS),
    *(f"/?{query}" for query in LISTS),
    *("/api/v1/stats", "/api/v1/suggestions?q=us", "/api/v1/overview?time=all", "/api/v1/causes"),
    *(
        "/api/v1/review/queue",
        "/api/v1/review/inbox?person=reviewer-a",
        "/api/v1/audit",
        "/api/v1/approvals",
    ),
    *("/causes", "/causes?time=all", "/causes/{cause}", "/review", "/review?queue=mine", "/inbox"),
    *("/audit", "/audit?person=reviewer-a", "/audit?claims=on", "/events", "/approvals", "/evals"),
    *("/turns/{turn}", "/threads/{thread}"),
)


class Store:
    """Lives in a process of its own, since Django takes its database once."""

    opened: Store

    def __init__(self, folder: Path, name: str, turns: int) -> None:
        open_store(folder, name)
        from django.test import Client

        from benchmarks.size_store import filled, placeholders
        from studio.accounts.credentials import issue_token
        from studio.accounts.models import Role

        self.project, user = filled(turns)
        token = issue_token(self.project, f"size-{time.time_ns()}", Role.OPERATOR)
        whole_pages = {"HX-Request": "true"}  # and not their first screens
        headers = {"Authorization": f"Bearer {token}", "Host": "localhost"}
        self.client = Client(headers=headers | whole_pages)
        self.client.force_login(user)
        self.names = placeholders(self.project)
        self.get("/")
        gc.set_threshold(20_000)  # as the server does
        gc.freeze()
        Store.opened = self

    def get(self, path: str) -> float:
        began = time.perf_counter()
        status = self.client.get(path.format(**self.names)).status_code
        assert status == 200, (path, status)
        return time.perf_counter() - began

    def ingest(self) -> float:
        from benchmarks.size_store import next_threads
        from tests.records import send

        files, began = next_threads(self.project, THREADS_INGESTED), time.perf_counter()
        return len(send(self.project, *files).turns) / (time.perf_counter() - began)

    def turns(self) -> int:
        from turns.store.figures import totals

        return totals.of_project(self.project.id).turns


def _call(method: Callable[..., float], *arguments: str) -> float:
    return method(Store.opened, *arguments)


def in_turn(pools: list[Executor], times: int, *call: Any) -> list[list[float]]:
    """Both stores meet the same noise. Gives each one's results, sorted, without its first."""
    rounds = [[pool.submit(_call, *call).result() for pool in pools] for _ in range(times + 1)]
    return [sorted(each) for each in zip(*rounds[1:], strict=True)]


def report(pools: list[Executor], paths: list[str], repeats: int) -> None:
    sizes = (f"{turns:,} turns" for (turns,) in in_turn(pools, 1, Store.turns))
    print(f"| p95 | {' | '.join(sizes)} | Ratio |\n|---|--:|--:|--:|")
    quick = level = 0
    for path in paths:
        times = in_turn(pools, repeats, Store.get, path)
        small, large = (each[math.ceil(0.95 * repeats) - 1] * 1000 for each in times)
        print(f"| `{path}` | {small:.1f} ms | {large:.1f} ms | {large / small:.1f} |", flush=True)
        quick, level = quick + (large <= 100), level + (large <= 2 * small)
    if len(paths) in (0, len(PATHS)):
        small, large = map(statistics.median, in_turn(pools, 3, Store.ingest))
        print(f"| Ingest, median turns/s | {small:,.0f} | {large:,.0f} | {large / small:.2f} |")
    print(f"\nOf {len(paths)} paths, {quick} are within 100 ms and {level} within 2x.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--turns", type=int, default=1_000_000, help="of a new large store")
    parser.add_argument("--repeats", type=int, default=20, help="of each request")
    parser.add_argument("--only", default="", help="a pattern for paths, or `ingest`")
    options = parser.parse_args()
    small, large = (
        ProcessPoolExecutor(1, initializer=Store, initargs=(options.folder, *store))
        for store in (("small", SMALL), ("large", options.turns))
    )
    with small, large:
        report([small, large], [p for p in PATHS if re.search(options.only, p)], options.repeats)


if __name__ == "__main__":
    main()
