import signal

import psutil
import pytest

from studio.processes import OPEN_FILES, uninterrupted


def test_a_server_makes_room_for_its_connections_and_can_show_its_threads(embedded):
    studio = embedded()
    usual = studio.command
    studio.command = lambda *given: ["sh", "-c", 'ulimit -Sn 256; exec "$@"', "sh", *usual(*given)]
    allowed, most = psutil.Process(studio.start().server.pid).rlimit(psutil.RLIMIT_NOFILE)
    assert allowed == min(OPEN_FILES, most)
    assert "studio/draining.py" in studio.stacks()
    assert studio.server.poll() is None


def test_a_signal_to_stop_waits_for_work_that_must_be_whole():
    usual, done = signal.getsignal(signal.SIGINT), []
    with pytest.raises(SystemExit, match="130"), uninterrupted():
        signal.raise_signal(signal.SIGINT)
        done.append("the rest")
    assert (done, signal.getsignal(signal.SIGINT)) == (["the rest"], usual)
