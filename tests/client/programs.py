"""Runs the client's users: in a thread that a test can hold up, or in a process of their own."""

import asyncio
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parent.parent.parent


class Gate(threading.Event):
    async def passed(self):
        assert await asyncio.to_thread(self.wait, 60)


@contextmanager
def in_background(coroutine, *gates):
    """Playwright keeps a loop running in the main thread, so an agent needs another."""
    with ThreadPoolExecutor(1) as pool:
        try:
            yield pool.submit(asyncio.run, coroutine)
        finally:
            for gate in gates:
                gate.set()


def finish(coroutine):
    with in_background(coroutine) as run:
        return run.result(60)


@contextmanager
def process(code, **env):
    paths = os.pathsep.join([str(ROOT), str(ROOT / "client")])
    env = os.environ | {"PYTHONPATH": paths} | env
    command = [sys.executable, "-c", code]
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as started:
        try:
            yield started
        finally:
            started.kill()


def logged_by(code, **env):
    """Runs the code to a clean exit, and returns its standard error."""
    with process(code, **env) as started:
        _, log = started.communicate(timeout=30)
    assert started.returncode == 0, log
    return log
