"""The processes of a studio: one server if embedded, or two servers and two workers in a team."""

import json
import os
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress

import httpx
import psutil

from tests import services
from tests.drills.agents import Marks
from tests.services import eventually, free_port
from tests.studios import MANAGE, Studio

PATIENCE_S = 120  # for any one condition. Nothing waits this long unless the drill fails.
ACCOUNTS = 12


class Process:
    """A server or a worker, through all its restarts. Its log is in memory, on no disk."""

    def __init__(self, command, port=None):
        self.command, self.port, self.url = command, port, f"http://127.0.0.1:{port}"
        self.popen, self.env, self.log = None, None, []

    @property
    def is_up(self):
        return self.popen is not None and self.popen.poll() is None

    def start(self, env):
        self.env, self._spoke = env, threading.Event()
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        self.popen = subprocess.Popen(self.command, env=env, **pipes)
        threading.Thread(target=self._listen, args=[self.popen.stdout], daemon=True).start()

    def wait_until_up(self):
        eventually(lambda: self._spoke.is_set() or not self.is_up, PATIENCE_S)
        assert self.is_up, "".join(self.log)
        if self.port:
            self.wait_until_missing([])

    def readiness(self):
        answer = httpx.get(f"{self.url}/readyz", trust_env=False, verify=False, timeout=PATIENCE_S)
        assert answer.status_code == (200 if answer.json()["ready"] else 503)
        return answer.json()

    def wait_until_missing(self, names):
        expected = {"ready": not names, "missing": names, "stopping": False}
        eventually(lambda: self.readiness() == expected, PATIENCE_S)

    def kill(self):
        if self.popen:
            self.popen.kill()
            self.popen.wait()

    def memory(self):
        """In bytes, or 0 while it is down."""
        with suppress(psutil.Error):
            return psutil.Process(self.popen.pid).memory_info().rss if self.is_up else 0
        return 0

    def _listen(self, pipe):
        with pipe:
            for line in pipe:
                self.log.append(line)
                if line.startswith(("Turn Studio is at", "Running the agents")):
                    self._spoke.set()


class Rig(ExitStack):
    """With a `disk`, the store lies on that. A team's PostgreSQL and Redis are the rig's own."""

    def __init__(self, folder, disk=None):
        super().__init__()
        self.folder, self.disk, self.marks = folder, disk, Marks(folder / "marks")
        self.is_team = bool(os.environ.get("DATABASE_URL"))

    def __enter__(self):
        self.marks.folder.mkdir()
        env = {
            "STUDIO_AGENTS": "tests.drills.agents:APP",
            "STUDIO_DRAIN_S": "0.2",
            "MARKS": str(self.marks.folder),
            "PYTHONPATH": str(MANAGE.parent),
            "PYTHONDONTWRITEBYTECODE": "1",  # a limit on files' size would cut the bytecode short
        }
        self._prefix, self._services = [], []
        if self.is_team:
            self.postgresql = self.enter_context(services.postgresql_server(self.disk))
            self.redis = self.enter_context(services.redis_server())
            self._services = [self.postgresql, self.redis]
            env |= {"DATABASE_URL": self.postgresql.url, "REDIS_URL": self.redis.url}
        elif self.disk:
            env |= {"STUDIO_HOME": f"{self.disk.path}/home", "TMPDIR": self.disk.path}
            self._prefix = self.disk.prefix
        self._studio = Studio(self.folder, **env)
        ports = [free_port() for _ in range(2 if self.is_team else 1)]
        self.servers = [Process(self._command("serve", "--port", port), port) for port in ports]
        workers = [Process(self._command("worker")) for _ in range(2 if self.is_team else 0)]
        self.processes, self.workers = self.servers + workers, workers or self.servers
        for process in self.processes:
            self.callback(process.kill)
        made = self._run([*self._prefix, sys.executable, "-m", "tests.drills.accounts", ACCOUNTS])
        self.accounts = map(json.loads, made.splitlines())
        self.spare_account = next(self.accounts)
        return self

    def up(self, lease_s=None):
        """Starts every process that is down, and restarts a worker that has another lease."""
        for service in self._services:
            if not service.is_up:  # a drill that failed has left it so
                service.start()
        usual = self._studio.env
        leased = usual | ({"STUDIO_LEASE_S": str(lease_s)} if lease_s else {})
        wanted = {each: leased if each in self.workers else usual for each in self.processes}
        started = [each for each, env in wanted.items() if not each.is_up or each.env != env]
        for process in started:
            process.kill()
            process.start(wanted[process])
        for process in started:
            process.wait_until_up()

    def worker_at(self, ticket, stage):
        """Waits until a turn has reached a stage, and gives the process that is running it."""

        def found():
            ids = self.marks.processes(ticket, stage)
            return next((each for each in self.workers if each.popen.pid in ids), None)

        return eventually(found, PATIENCE_S)

    def output(self, *arguments):
        return self._run(self._command(*arguments))

    def _command(self, *arguments):
        return [*self._prefix, *self._studio.command(*arguments)]

    def _run(self, command):
        options = {"env": self._studio.env, "capture_output": True, "text": True}
        done = subprocess.run(list(map(str, command)), **options)
        assert done.returncode == 0, done.stderr
        return done.stdout
