"""The moments of an outage that a drill cannot be sure to hit."""

import asyncio

import httpx
import psycopg
import pytest
from django.db import OperationalError, connection

from studio import outages
from studio.accounts.credentials import issue_token
from tests.records import answered, turns_of
from tests.runs import Queued, calls
from tests.services import eventually
from turns.jobs import control, queue, sweep
from turns.jobs.execute import execute
from turns.jobs.sink import JobSink
from turns.models import Job
from turns.runner.agents import Agent, App
from turns.runner.chain import ModelChain
from turns.runner.tools import tool
from turns.store.commits import ingest


@pytest.mark.django_db(transaction=True)
def test_a_turn_that_is_stopped_during_a_slow_commit_records_what_came_since(project, monkeypatch):
    is_slow, stopped, record = asyncio.Event(), asyncio.Event(), JobSink.record

    async def slowly(sink, batch):
        is_slow.set()
        await stopped.wait()
        await record(sink, batch)

    async def look() -> str:
        await is_slow.wait()
        return "seen"

    async def stop():
        queue.stopping.set()
        try:
            await asyncio.sleep(600)
        finally:
            stopped.set()

    monkeypatch.setattr(JobSink, "record", slowly)
    app = App("tests", [Agent("a", "", tools=[tool(look)])])
    job = control.start(app, project, "tester", "a", "Go.", claimed=True)
    try:
        execute(job, app, ModelChain([Queued(a=[calls("look"), stop])]))
    finally:
        queue.stopping.clear()
    assert [call["result"] for call in turns_of(project)[0]["tool_calls"]] == ["seen"]
    assert Job.objects.get().status == Job.Status.QUEUED


def test_after_an_outage_a_worker_has_time_to_renew_its_lease(project, monkeypatch):
    def away(*_):
        raise OperationalError

    monkeypatch.setattr(sweep, "_outage_ended", sweep._outage_ended)
    control.start(App("tests", [Agent("a", "")]), project, "tester", "a", "Go.", claimed=True)
    Job.objects.update(due=queue.within(-1))
    with connection.execute_wrapper(away), pytest.raises(OperationalError):
        sweep.sweep()
    sweep.sweep()
    assert Job.objects.get().status == Job.Status.RUNNING
    monkeypatch.setattr(queue, "LEASE_S", 0)
    sweep.sweep()
    assert Job.objects.get().status == Job.Status.QUEUED


@pytest.mark.both_modes
@pytest.mark.team_only
@pytest.mark.parametrize(
    ("state", "status", "words"),
    [
        ("disk_full", 503, "disk is full"),
        ("read_only_sql_transaction", 503, "database is not available"),
        ("data_corrupted", 500, '{"detail": "the studio failed'),
    ],
)
def test_only_an_error_that_may_pass_is_retried(project, client, monkeypatch, state, status, words):
    def fail(*_):
        connection.cursor().execute(f"DO $$ BEGIN RAISE {state}; END $$")

    bearer = {"Authorization": f"Bearer {issue_token(project, 'tests', 'ingest')}"}
    monkeypatch.setattr(ingest, "append_gathered", fail)
    monkeypatch.setattr(outages, "_found_full", outages._found_full)
    client.raise_request_exception = False
    body = answered().document()
    answer = client.post("/api/v1/records", body, "application/json", headers=bearer)
    assert (answer.status_code, words in answer.text) == (status, True)


@pytest.mark.both_modes
@pytest.mark.team_only
def test_connections_to_a_demoted_primary_are_dropped(own_studio):
    """A session keeps the setting that it began with, as it would keep its server."""
    studio = own_studio()
    sender, body = studio.project(), answered().document()
    studio.start()
    url, _, name = studio.env["DATABASE_URL"].rpartition("/")
    with psycopg.connect(f"{url}/postgres", autocommit=True) as server:
        server.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
        ending = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s"
        server.execute(ending, [name])
        eventually(
            lambda: httpx.get(f"{studio.url}/readyz", trust_env=False, timeout=30).is_success
        )
        assert sender.request("POST", "records", json=body).status_code == 503
        server.execute(f"ALTER DATABASE {name} RESET default_transaction_read_only")
    eventually(lambda: sender.request("POST", "records", json=body).is_success, seconds=15)
