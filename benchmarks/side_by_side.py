"""Gives Turn Studio and its peers the same traffic, one after another, and prints a table.

    python -m benchmarks.side_by_side --studio COMMAND --phoenix COMMAND --mlflow COMMAND

Each product runs on its embedded SQLite default. docs/performance.md has the set-up.
"""

import argparse
import json
import os
import shutil
import signal
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx
import psutil
from playwright.sync_api import sync_playwright

from benchmarks.load import Load, make_load
from benchmarks.products import BASE, PATIENCE_S, MLflow, Phoenix, Product, Studio

# Milliseconds from navigation to the first frame that holds the selector, by the page's own clock.
DRAWN_AT = """selector => new Promise((resolve, reject) => {
    const look = () => document.querySelector(selector)
        ? setTimeout(() => resolve(performance.now()))
        : performance.now() > 120000 ? reject(`never drawn: ${selector}`)
        : requestAnimationFrame(look);
    requestAnimationFrame(look);
})"""


def wait_for(condition: Callable[[], bool], every: float) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(every)


@contextmanager
def running(product: Product, stop: int = signal.SIGTERM) -> Iterator[psutil.Process]:
    arguments, settings = product.launch()
    with product.log.open("w") as log:
        server = psutil.Popen(
            [*product.command, *arguments],
            env=os.environ | settings | {"DO_NOT_TRACK": "1", "PYTHONUNBUFFERED": "1"},
            cwd=product.home,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )

    def answers() -> bool:
        if server.poll() is not None:
            raise RuntimeError(product.log.read_text()[-2000:])
        try:
            return product.http.get(product.health).is_success
        except httpx.TransportError:
            return False

    try:
        wait_for(answers, 0.05)
        yield server
    finally:
        if server.poll() is None:
            family = [server, *server.children(recursive=True)]
            os.killpg(server.pid, stop)
            for straggler in psutil.wait_procs(family, timeout=30)[1]:
                straggler.kill()


def send(product: Product, load: Load) -> None:
    def post(body: bytes) -> None:
        headers = {"content-type": "application/x-protobuf"}
        while (reply := product.http.post("/v1/traces", content=body, headers=headers)).is_error:
            if reply.status_code not in (429, 503):
                reply.raise_for_status()
            time.sleep(0.5)

    with ThreadPoolExecutor(2) as exporters:
        list(exporters.map(post, load.bodies))


def store(product: Product, load: Load) -> float:
    """Seconds from the first request until every span can be queried."""
    wanted, start = product.stored_spans() + load.spans, time.perf_counter()
    send(product, load)
    wait_for(lambda: product.stored_spans() >= wanted, 0.5)
    return time.perf_counter() - start


def median_ms(ask: Callable[[], list[Any]], rows: int) -> float:
    times: list[float] = []
    while len(times) < 9 and sum(times) < 20_000:
        start = time.perf_counter()
        found = ask()
        times.append((time.perf_counter() - start) * 1000)
        if len(found) < rows:
            raise AssertionError(f"{len(found)} rows where {rows} are due")
    return statistics.median(times)


def page_ms(product: Product, pages: dict[str, tuple[str, str]]) -> dict[str, float]:
    """Median time from navigation to drawn data, with the browser's cache warm."""
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    figures = {}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        if link := product.sign_in_link():
            page.goto(link)
        for name, (path, selector) in pages.items():
            times = []
            for _ in range(6):
                page.goto("about:blank")
                page.goto(BASE + path, wait_until="commit")
                times.append(page.evaluate(DRAWN_AT, selector))
            figures[name] = statistics.median(times[1:])
        browser.close()
    return figures


def measure(product: Product, turns: int, seed: int) -> dict[str, float]:
    load = make_load(turns, seed)
    long_turn = make_load(1, seed + 1, steps=500)
    last_words = make_load(70, seed + 2)
    figures: dict[str, float] = {}
    with running(product):
        product.prepare()
    start = time.perf_counter()
    with running(product) as server:
        figures["start, s"] = time.perf_counter() - start
        figures["ingest, spans/s"] = load.spans / store(product, load)
        figures["newest 50, ms"] = median_ms(product.newest, 50)
        failures = min(50, load.failed)
        figures["failed 50, ms"] = median_ms(lambda: product.newest(failed=True), failures)
        figures["text search, ms"] = median_ms(lambda: product.newest(text=load.needle), 1)
        family = [server, *server.children(recursive=True)]
        figures["memory, MB"] = sum(p.memory_full_info().pss for p in family) / 1e6
    figures["disk, MB"] = sum(f.stat().st_size for f in product.home.rglob("*")) / 1e6
    with running(product, stop=signal.SIGKILL):
        figures["ingest 500 steps, s"] = store(product, long_turn)
        pages = {
            "list page, ms": product.list_page,
            "turn page, ms": product.turn_page(load.trace_ids[-1]),
            "500-step page, ms": product.turn_page(long_turn.trace_ids[0]),
        }
        figures |= page_ms(product, pages)
        acknowledged = product.stored_spans() + last_words.spans
        send(product, last_words)
    with running(product):
        figures["acknowledged, lost at kill -9"] = acknowledged - product.stored_spans()
    return figures


def main() -> None:
    products = {"studio": Studio, "phoenix": Phoenix, "mlflow": MLflow}
    parser = argparse.ArgumentParser(description=__doc__)
    for name in products:
        parser.add_argument(f"--{name}", metavar="COMMAND", help="with absolute paths")
    parser.add_argument("--turns", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--json", type=Path, help="also write the figures here")
    options = parser.parse_args()
    results = {}
    for name, kind in products.items():
        if command := getattr(options, name):
            with tempfile.TemporaryDirectory() as scratch:
                home = Path(scratch, name)
                home.mkdir()
                results[name] = measure(kind(command, home), options.turns, options.seed)
    print(f"{options.turns} turns".ljust(32) + "".join(f"{name:>12}" for name in results))
    for figure in next(iter(results.values())):
        print(figure.ljust(32) + "".join(f"{row[figure]:>12,.1f}" for row in results.values()))
    if options.json:
        options.json.write_text(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
