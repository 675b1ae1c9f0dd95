import subprocess
import threading
from contextlib import ExitStack

import httpx
import psycopg
import pytest

from studio import pools
from tests.model_server import ModelServer
from tests.services import eventually, redis

TURNS = 50


@pytest.mark.both_modes
def test_fifty_turns_wait_for_a_model_at_once_on_few_connections(own_studio):
    released = threading.Event()
    with ExitStack() as stack:
        model = stack.enter_context(ModelServer(lambda _: released.wait(60) and "It is."))
        studio = own_studio(**model.environ())
        if studio.is_team:
            studio.env["REDIS_URL"] = stack.enter_context(redis())  # a queue of its own
        sender = studio.start().project()
        if studio.is_team:
            worker = stack.enter_context(subprocess.Popen(studio.command("worker"), env=studio.env))
            stack.callback(worker.kill)
        client = stack.enter_context(
            httpx.Client(
                base_url=f"{studio.url}/api/v1", headers=sender.headers, trust_env=False, timeout=30
            )
        )
        for _ in range(TURNS):
            client.post("turns", json={"agent": "ops", "message": "Healthy?"}).raise_for_status()
        model.wait_for(TURNS, timeout=50)
        if studio.is_team:
            with psycopg.connect(studio.env["DATABASE_URL"]) as database:
                ours = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
                assert database.execute(ours).fetchone()[0] < pools.WORKER_CONNECTIONS + 15
        released.set()
        eventually(lambda: len(client.get("turns?outcome=completed").json()["items"]) == TURNS)
    assert len(model.requests) == TURNS
