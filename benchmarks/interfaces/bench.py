"""The studio under test and what it holds. Each part is made when a row first needs it."""

import json
import os
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

import httpx

from benchmarks.interfaces import formats
from benchmarks.interfaces.inputs import Inputs
from benchmarks.interfaces.table import Floor, Sizes
from tests.studios import PASSWORD, Sender, Studio
from turns.examples.writing import Json, Session

STEPS = Sizes(3, 5000, "steps")
THREAD = Sizes(5, 1000, "turns")
CHILDREN = Sizes(3, 5000, "children")


class Bench:
    def __init__(self, folder: Path, seed: int) -> None:
        self.folder, self.inputs, self.exits = folder, Inputs(seed), ExitStack()
        self.kept: dict[tuple[Any, ...], Any] = {}
        self.is_team = bool(os.environ.get("DATABASE_URL"))
        self.request_floor = Floor("`/healthz`", lambda _: self.getting("/healthz"), 15)

    def close(self) -> None:
        self.exits.close()

    def once(self, make: Callable[..., Any], *arguments: Any) -> Any:
        if (key := (make, *arguments)) not in self.kept:
            self.kept[key] = make(*arguments)
        return self.kept[key]

    def new_studio(self, name: str, **variables: str) -> Studio:
        (folder := self.folder / name).mkdir()
        studio = Studio(folder, DJANGO_SETTINGS_MODULE="studio.settings", **variables)
        self.exits.callback(studio.stop)
        return studio

    @cached_property
    def studio(self) -> Studio:
        studio = self.new_studio("served").start()
        if studio.is_team:
            worker = subprocess.Popen(
                studio.command("worker"), env=studio.env, stdout=subprocess.DEVNULL
            )
            self.exits.enter_context(worker)
            self.exits.callback(worker.kill)
        return studio

    @cached_property
    def project(self) -> Sender:
        return self.studio.project("admin")

    def new_project(self) -> Sender:
        return next(self.once(self.studio.projects))

    @cached_property
    def client(self) -> httpx.Client:
        """Signed in for the pages, and with the token of `project` for the rest."""
        client = httpx.Client(
            base_url=self.studio.url,
            headers=self.project.headers,
            trust_env=False,
            timeout=600,
            event_hooks={"response": [_refuse_errors]},
        )
        self.exits.enter_context(client)
        self.studio.output("admin", "bench", input=PASSWORD)
        client.get("/sign-in/")
        client.headers["X-CSRFToken"] = client.cookies["csrftoken"]
        client.post("/sign-in/", data={"login": "bench", "password": PASSWORD})
        client.headers["X-CSRFToken"] = client.cookies["csrftoken"]
        return client

    def getting(self, path: str, **options: Any) -> Callable[[], Any]:
        client = self.client
        return lambda: client.get(path, **options).raise_for_status()

    def posting(self, path: str, **options: Any) -> Callable[[], httpx.Response]:
        client = self.client
        return lambda: client.post(path, **options)

    def api(self, path: str, body: Json | None = None) -> Json:
        return self.client.request(
            "GET" if body is None else "POST", f"/api/v1/{path}", json=body
        ).json()

    def awaited(self, path: str, member: str) -> Json:
        """What the API gives once it no longer says `running`."""
        deadline = time.monotonic() + 300
        while (found := self.api(path))[member] == "running":
            assert time.monotonic() < deadline, f"{path} is still running"
            time.sleep(0.05)
        return found

    def store(self, made: Session) -> Json:
        """Gives the ids of the session's thread and of its last turn."""
        self.client.post("/api/v1/records", content=formats.adk_sessions([made]))
        (last,) = self.api(f"turns?limit=1&q={made.invocation}")["items"]
        return {"turn": last["id"], "thread": last["thread"]}

    def turn(self, steps: int) -> Json:
        return self.once(self._turn, steps)

    def twin(self, steps: int) -> str:
        """A turn like `turn(steps)`, but for the result in its middle."""
        return self.once(self._twin, steps)

    def thread(self, turns: int) -> Json:
        return self.once(self._thread, turns)

    def _turn(self, steps: int) -> Json:
        return self.store(self.once(self.inputs.turn, steps)) | {"step": steps}

    def _twin(self, steps: int) -> str:
        original, made = self.once(self.inputs.turn, steps), self.inputs.session()
        made.invocation = f"e-{made.new_id()}"
        made.events = json.loads(json.dumps(original.events))
        for event in made.events:
            event |= {"id": made.new_id(), "invocationId": made.invocation}
        middle = made.events[steps // 2 * 2]["content"]["parts"][0]
        middle["functionResponse"]["response"] = self.inputs.result()
        return self.store(made)["turn"]

    def _thread(self, turns: int) -> Json:
        return self.store(self.inputs.thread(turns)) | {"step": 1}


def _refuse_errors(response: httpx.Response) -> None:
    if response.is_error:
        raise RuntimeError(f"{response.url}: {response.status_code} {response.read()[:300]!r}")
