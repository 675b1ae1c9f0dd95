"""Times what the runner adds to a step, with the real store and the reference policies.

    .venv/bin/python -m benchmarks.runner

With DATABASE_URL set, it writes to a project named `benchmark` in that database.
"""

import asyncio
import os
import tempfile
import time
from collections.abc import Callable

import django

from turns.record.events import Usage
from turns.runner.agents import Agent, App
from turns.runner.chain import ModelChain
from turns.runner.tools import tool
from turns.runner.transcript import CallRequest, ModelMessage, Request, Response


def probe(number: int) -> dict[str, object]:
    return {"number": number, "rows": [f"row {number} {n} of the listing" for n in range(20)]}


class Paced:
    """Asks for one call a step. It counts its own time, so that it can be taken off."""

    name = "paced"

    def __init__(self, steps: int, latency: float) -> None:
        self.left, self.latency, self.spent = steps, latency, 0.0

    async def reply(self, request: Request, on_text: Callable[[str], None]) -> Response:
        await asyncio.sleep(self.latency)
        self.left, self.spent = self.left - 1, self.spent + self.latency
        call = CallRequest(f"call_{self.left}", "probe", {"number": self.left})
        said = ModelMessage(calls=(call,)) if self.left else ModelMessage("Done.")
        return Response(said, usage=Usage(10, 1))


def measure() -> None:
    from studio.accounts import projects
    from studio.schema import ensure_schema
    from turns.examples.ops import APP
    from turns.jobs.foreground import run_here

    ensure_schema()
    project = projects.for_writing("benchmark", "benchmark")
    print("| Steps | Model's time | Tool | Added per step |\n|--:|--:|---|--:|")
    cases = [(steps, latency, False) for steps in (12, 100) for latency in (0, 0.05)]
    for steps, latency, writes in [*cases, (500, 0, False), (12, 0.05, True)]:
        app = App("benchmark", [Agent("a", "", tools=[tool(probe, writes=writes)])], APP.policies)
        added = []
        for _ in range(3):
            model, began = Paced(steps, latency), time.perf_counter()
            run_here(app, ModelChain([model]), project, "benchmark", "a", "Go.", steps=steps)
            assert not model.left
            added.append((time.perf_counter() - began - model.spent) / steps * 1000)
        kind = "write" if writes else "read"
        print(f"| {steps} | {latency * 1000:.0f} ms | {kind} | {sorted(added)[1]:.1f} ms |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(STUDIO_HOME=home, DJANGO_SETTINGS_MODULE="studio.settings")
        django.setup()
        measure()
