"""Times live updates, pages during ingest, and turns that wait together, on a running studio.

    .venv/bin/python -m benchmarks.live [--team] [--seed 1] [--only sockets|pages|turns]

`--team` starts a private PostgreSQL and Redis, and a worker.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection
from typing import NamedTuple

import django
import psutil

from benchmarks.load import SPANS_PER_REQUEST, make_load
from benchmarks.viewers import EventViewer, PageViewer, Viewer, watch
from tests import services
from tests.model_server import ModelServer
from tests.studios import Studio
from turns.examples.writing import Session

PROJECT = "live"
VIEWERS = 200
# Viewers, requests a second, events in each, and the goal in milliseconds.
LOADS = (
    *((1, 2, 5, 50), (1, 10, 5, 50)),
    *((VIEWERS, 10, 50, 250), (VIEWERS, 25, 20, 250), (VIEWERS, 100, 5, 250)),
)
SEND_S = 8
TURNS, PATIENCE_S = 50, 30
BETWEEN_PAGES_S = 0.05

Row = tuple[str, str, str]  # what was measured, the figure, and the goal


class Sent(NamedTuple):
    mark: str
    turn: str
    due: float  # one that is sent late counts as slow
    answered: float


class Bench:
    """A studio with a project, and a token and a signed-in person for each viewer."""

    def __init__(self, studio: Studio) -> None:
        os.environ.update(studio.env, DJANGO_SETTINGS_MODULE="studio.settings")
        django.setup()
        from django.conf import settings
        from django.contrib.auth.models import User
        from django.db import connection
        from django.test import Client

        from studio.accounts import members, projects
        from studio.accounts.credentials import issue_token
        from studio.accounts.models import Role

        self.studio, self.cookies, self.tokens = studio, [], []
        project = projects.for_writing(PROJECT, "benchmark")
        for number in range(VIEWERS):
            user, browser = User.objects.create(username=f"viewer-{number}"), Client()
            members.add(project, user, Role.REVIEWER, "benchmark")
            browser.force_login(user)
            self.cookies.append(f"{settings.SESSION_COOKIE_NAME}={browser.session.session_key}")
            token = issue_token(project, f"viewer-{number}", Role.OPERATOR)
            self.tokens.append({"Authorization": f"Bearer {token}"})
        connection.close()

    def connection(self) -> closing[HTTPConnection]:
        return closing(HTTPConnection("127.0.0.1", self.studio.port))

    def ask(self, http: HTTPConnection, path: str, body: bytes | None = None) -> bytes:
        kind = "application/x-protobuf" if path.startswith("/v1/") else "application/json"
        is_page = not path.startswith(("/v1/", "/api/"))
        headers = (
            {"Cookie": self.cookies[0]} if is_page else self.tokens[0] | {"Content-Type": kind}
        )
        http.request("POST" if body else "GET", path, body, headers)
        answer = (response := http.getresponse()).read()
        assert response.status < 300, (path, response.status, answer[:300])
        return answer


def sockets(bench: Bench) -> Iterator[Row]:
    port = bench.studio.port
    _while_watched(bench, [], 1, 5, seconds=1)  # the first request loads the readers
    for count, rate, events, goal in LOADS:
        load = f"{count} viewer{'s' * (count > 1)}, {rate} requests/s of {events} events"
        readers = [EventViewer(port, "/ws/v1/events", each) for each in bench.tokens[:count]]
        sent = _while_watched(bench, list(readers), rate, events)
        delays = [each.seen[one.mark] - one.due for each in readers for one in sent]
        yield f"Events socket, {load}", _spread(delays), f"p95 {goal} ms"
        yield (
            "… until the sender has its answer",
            _spread([one.answered - one.due for one in sent]),
            "",
        )
        pages = [PageViewer(port, PROJECT, each) for each in bench.cookies[:count]]
        sent = _while_watched(bench, list(pages), rate, events)
        delays = [each.seen[one.turn] - one.due for each in pages for one in sent]
        yield f"Pages' socket, {load}", _spread(delays), f"p95 {goal} ms"
        delays = [each.drawn[one.turn] - one.due for each in pages for one in sent]
        yield "… until the viewer holds the list with that turn", _spread(delays), ""


def _while_watched(
    bench: Bench, viewers: list[Viewer], rate: int, events: int, seconds: int = SEND_S
) -> list[Sent]:
    bodies = [_turn(number, events) for number in range(rate * seconds)]
    start, senders = time.perf_counter() + 0.5, 16

    def send(first: int) -> list[Sent]:
        sent = []
        with bench.connection() as http:
            for number in range(first, len(bodies), senders):
                time.sleep(max((due := start + number / rate) - time.perf_counter(), 0))
                receipt = json.loads(bench.ask(http, "/api/v1/records?live=true", bodies[number]))
                sent.append(Sent(str(number), receipt["turns"][0]["id"], due, time.perf_counter()))
        return sent

    with ThreadPoolExecutor(senders) as pool:
        sending = [pool.submit(send, first) for first in range(senders)]
        watch(viewers, len(bodies))
    return [request for each in sending for request in each.result()]


def _turn(number: int, events: int) -> bytes:
    """A step with a call makes three events: the reply, the call and the result."""
    made = Session(time.time()).asks("Is checkout healthy in every region?")
    for step in range((events - 2) // 3):
        made.uses(("service_status", {"region": step})).gets({"status": "healthy", "p95_ms": 140})
    return json.dumps(made.replies(f"It is. mark-{number}-").document()).encode()


def pages(bench: Bench, seed: int) -> Iterator[Row]:
    alone = _ingest(bench, make_load(1500, seed).bodies)
    with bench.connection() as http:
        turn = json.loads(bench.ask(http, "/api/v1/turns?limit=1"))["items"][0]["id"]
        paths = {"List": f"/?project={PROJECT}", "Turn": f"/turns/{turn}", "API": "/api/v1/turns"}

        def read(times: dict[str, list[float]]) -> None:
            for name, path in paths.items():
                began = time.perf_counter()
                bench.ask(http, path)
                times.setdefault(name, []).append(time.perf_counter() - began)
                time.sleep(BETWEEN_PAGES_S)

        idle: dict[str, list[float]] = {}
        busy: dict[str, list[float]] = {}
        read({})
        for _ in range(20):
            read(idle)
        with ThreadPoolExecutor(1) as pool:
            ingesting = pool.submit(_ingest, bench, make_load(3000, seed + 1).bodies)
            while not ingesting.done():
                read(busy)
    for name in paths:
        ratio = statistics.median(busy[name]) / statistics.median(idle[name])
        figure = f"{_spread(busy[name])}; idle {_spread(idle[name])}: {ratio:.1f}x"
        yield f"{name} page during ingest", figure, "3x"
    yield "Ingest meanwhile", f"{ingesting.result():,.0f} spans/s; alone {alone:,.0f}", ""


def _ingest(bench: Bench, bodies: list[bytes]) -> float:
    """From two exporters, as fast as the studio takes them. Returns spans a second."""

    def export(body: bytes) -> None:
        with bench.connection() as http:
            bench.ask(http, "/v1/traces", body)

    began, whole = time.perf_counter(), bodies[:-1]  # the last is not a full batch
    with ThreadPoolExecutor(2) as exporters:
        list(exporters.map(export, whole))
    return len(whole) * SPANS_PER_REQUEST / (time.perf_counter() - began)


def turns(bench: Bench, model: ModelServer, runner: psutil.Process) -> Iterator[Row]:
    start = json.dumps({"agent": "ops", "message": "Is checkout healthy?"}).encode()
    with bench.connection() as http:

        def outcomes(ids: list[str]) -> list[str]:
            return [json.loads(bench.ask(http, f"/api/v1/turns/{id}"))["outcome"] for id in ids]

        def settled(ids: list[str]) -> bool:
            time.sleep(0.1)
            return "running" not in outcomes(ids)

        model.queue("It is.")  # the first turn loads the provider's library
        first = json.loads(bench.ask(http, "/api/v1/turns", start))["id"]
        services.eventually(lambda: settled([first]))
        released = threading.Event()
        model.otherwise = lambda _: released.wait() and "It is."
        began, before = time.perf_counter(), runner.memory_info().rss
        ids = [json.loads(bench.ask(http, "/api/v1/turns", start))["id"] for _ in range(TURNS)]
        with suppress(AssertionError):  # fewer than all is a figure too
            model.wait_for(1 + TURNS, PATIENCE_S)
        at_once = len(model.requests) - 1
        all_asked, added = time.perf_counter() - began, runner.memory_info().rss - before
        connections = _connections()
        released.set()
        services.eventually(lambda: settled(ids))
        took = time.perf_counter() - began
        found = outcomes(ids)
    assert found == ["completed"] * TURNS, found
    yield f"Of {TURNS} turns, waiting at once for the model", str(at_once), str(TURNS)
    yield "… until all have asked; until all are complete", f"{all_asked:.1f} s; {took:.1f} s", ""
    yield "… memory that they add", f"{added / 2**20:.0f} MB", ""
    if connections:
        yield "… connections of the server and the worker", str(connections), ""


def _connections() -> int | None:
    from django.db import connection

    if connection.vendor != "postgresql":
        return None
    with closing(connection), connection.cursor() as cursor:
        cursor.execute(
            "SELECT count(*) - 1 FROM pg_stat_activity WHERE datname = current_database()"
        )
        return int(cursor.fetchone()[0])


def _spread(seconds: list[float]) -> str:
    cuts = statistics.quantiles(seconds, n=20, method="inclusive")
    return f"{cuts[9] * 1000:.0f} ms, p95 {cuts[18] * 1000:.0f} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--team", action="store_true")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", choices=["sockets", "pages", "turns"])
    options = parser.parse_args()
    with ExitStack() as stack:
        model = stack.enter_context(ModelServer())
        env = model.environ(DATABASE_URL="", REDIS_URL="")
        if options.team:
            env["DATABASE_URL"] = stack.enter_context(services.postgresql())
            env["REDIS_URL"] = stack.enter_context(services.redis())
        studio = Studio(stack.enter_context(tempfile.TemporaryDirectory()), **env)
        stack.callback(studio.stop)
        runner = studio.start().server
        if options.team:
            runner = subprocess.Popen(
                studio.command("worker"), env=studio.env, stdout=subprocess.DEVNULL
            )
            stack.enter_context(runner)
            stack.callback(runner.kill)
        bench = Bench(studio)
        parts = {
            "sockets": sockets(bench),
            "pages": pages(bench, options.seed),
            "turns": turns(bench, model, psutil.Process(runner.pid)),
        }
        print("| Measure | Median and p95, or figure | Goal |\n|---|---|---|")
        for name in [options.only] if options.only else parts:
            for row in parts[name]:
                print(f"| {' | '.join(row)} |", flush=True)
        assert "Traceback" not in studio.log, studio.log


if __name__ == "__main__":
    main()
