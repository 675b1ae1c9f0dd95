"""The faults again and again, for longer, with the usual lease, and on a disk that really fills."""

import signal

import pytest

from tests.drills import faults
from tests.drills.checks import drill
from tests.drills.disks import small_disk
from tests.drills.rig import Rig

pytestmark = [pytest.mark.both_modes, pytest.mark.long]


def test_kill_9_again_and_again(rig):
    with drill(rig, kills=True) as load:
        faults.kill(load)
        faults.kill_at_random(load, times=10)


def test_a_rolling_restart(rig):
    with drill(rig) as load:
        for _ in range(4):
            faults.terminate(load)
            load.let_go()
            load.wait_for_progress()


@pytest.mark.team_only
def test_postgresql_crashes_and_stays_away_for_longer_than_a_lease(rig):
    with drill(rig) as load:
        for how, away_s in [(signal.SIGQUIT, 0), (signal.SIGINT, 30), (signal.SIGQUIT, 0)]:
            faults.restart_postgresql(load, how, away_s)
            load.wait_for_progress()


@pytest.mark.team_only
def test_redis_restarts_again_and_again(rig):
    with drill(rig) as load:
        for _ in range(3):
            faults.restart_and_flush_redis(load)
            load.let_go()
            load.wait_for_progress()


def test_many_viewers_stall_for_more_than_any_buffer_holds(rig):
    with drill(rig) as load:
        faults.stall(load, viewers=4, sessions=20)


def test_the_disk_fills_again_and_again(tmp_path, pytestconfig):
    is_team = pytestconfig.getoption("team")
    with small_disk(is_team) as disk, Rig(tmp_path, disk) as rig, drill(rig) as load:
        for _ in range(3):
            faults.fill_disk(load, disk.full())
            load.wait_for_progress()
