import os
import subprocess
from contextlib import nullcontext

import pytest

from tests.model_server import ModelServer
from tests.services import eventually, redis
from tests.studios import MANAGE, Studio


class Crew:
    """A studio on a scripted model, with a worker of its own in team mode."""

    def __init__(self, folder, model, **env):
        self.model, self.marks, self.worker = model, folder, None
        env |= {"STUDIO_AGENTS": "tests.jobs.agents:APP", "PYTHONPATH": str(MANAGE.parent)}
        self.studio = Studio(folder, **model.environ(MARKS=str(folder), **env)).start()
        self.operator = self.studio.project()
        name = self.operator.name
        token = self.studio.output("token", "other", "--project", name, "--role", "operator")
        self.other = type(self.operator)(self.studio, name, token)
        if self.studio.is_team:
            command = self.studio.command("worker", "--concurrency", 1)
            self.worker = subprocess.Popen(command, env=self.studio.env)

    def stop(self):
        if self.worker:
            self.worker.kill()
            self.worker.wait()
        self.studio.stop()

    def start(self, message="Go.", agent="hand", **more):
        asked = {"agent": agent, "message": message, **more}
        response = self.operator.request("POST", "turns", json=asked)
        assert response.status_code == 201, response.text
        return response.json()

    def turn(self, started):
        return self.operator.request("GET", f"turns/{started['id']}").json()

    def until(self, started, *, seconds=30):
        def no_longer_running():
            turn = self.turn(started)
            return turn["outcome"] != "running" and turn

        return eventually(no_longer_running, seconds)

    def decide(self, approved=True, by=None):
        (asked,) = self.operator.request("GET", "approvals").json()["items"]
        decision = {"call": asked["call"], "approved": approved, "reason": "Agreed."}
        return (by or self.other).request("POST", f"turns/{asked['turn']}/decisions", json=decision)

    def ran(self, name):
        return len(path.read_text()) if (path := self.marks / name).exists() else 0


@pytest.fixture(scope="module")
def running_crew(tmp_path_factory):
    # A queue of its own, since other studios in this run have other databases.
    queue = redis() if os.environ.get("REDIS_URL") else nullcontext("")
    with ModelServer() as model, queue as url:
        crew = Crew(tmp_path_factory.mktemp("crew"), model, REDIS_URL=url)
        yield crew
        crew.stop()


@pytest.fixture
def crew(running_crew):
    running_crew.model.requests.clear()
    for mark in [*running_crew.marks.glob("look"), *running_crew.marks.glob("deploy*")]:
        mark.unlink()
    return running_crew
