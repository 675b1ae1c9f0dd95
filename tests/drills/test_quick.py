"""Each fault once. `drill` runs the load, and checks what must hold afterwards."""

import signal

import pytest

from tests.drills import faults
from tests.drills.checks import drill
from tests.drills.disks import no_file_may_grow

pytestmark = pytest.mark.both_modes


def test_kill_9(rig):
    with drill(rig, lease_s=2, kills=True) as load:
        faults.kill(load)


def test_sigterm_drains(rig):
    with drill(rig) as load:
        faults.terminate(load)


@pytest.mark.team_only
def test_postgresql_restarts(rig):
    with drill(rig) as load:
        faults.restart_postgresql(load, signal.SIGINT)


@pytest.mark.team_only
def test_redis_restarts_and_is_flushed(rig):
    with drill(rig) as load:
        faults.restart_and_flush_redis(load)


@pytest.mark.embedded_only
def test_no_file_can_grow(rig):
    with drill(rig) as load:
        faults.fill_disk(load, no_file_may_grow(rig.servers[0]))


@pytest.mark.embedded_only
def test_a_viewer_stalls(rig):
    with drill(rig) as load:
        faults.stall(load, viewers=1, sessions=1)
