"""What looks like an outage or a lost worker, and is none."""

import sqlite3
from contextlib import closing

import pytest
from django.db import OperationalError, connection

from studio import outages
from turns.jobs import control, queue
from turns.jobs.leases import Lease
from turns.jobs.sweep import sweep
from turns.models import Job
from turns.runner.agents import Agent, App
from turns.store.sql.snapshot import snapshot


def test_a_process_does_not_take_back_a_turn_that_it_is_running(project, monkeypatch):
    monkeypatch.setattr("turns.jobs.leases.LOOK_EVERY_S", 600)  # its renewal is held up
    job = control.start(App("tests", [Agent("a", "")]), project, "tester", "a", "Go.", claimed=True)
    Job.objects.update(due=queue.within(-1))
    with closing(Lease(job)):
        sweep()
        assert queue.held(job).exists()
    sweep()
    assert Job.objects.get().status == Job.Status.QUEUED


@pytest.mark.both_modes
def test_a_statement_that_can_never_succeed_is_not_retried(db):
    with pytest.raises(OperationalError, match=r"too many columns|at most") as raised:
        connection.cursor().execute("SELECT " + ", ".join(["1"] * 40_000))
    assert outages.cause_of(raised.value) is None


@pytest.mark.embedded_only
def test_a_full_disk_is_named_though_sqlite_has_rolled_back_by_itself(transactional_db):
    full = sqlite3.OperationalError("database or disk is full")
    full.sqlite_errorcode = sqlite3.SQLITE_FULL

    def read():
        with snapshot(), connection.wrap_database_errors:
            connection.connection.rollback()
            raise full

    with pytest.raises(OperationalError, match="cannot rollback") as raised:
        read()
    assert outages.cause_of(raised.value) == outages.NO_SPACE
