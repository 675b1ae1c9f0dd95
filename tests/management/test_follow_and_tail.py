import json
import signal
import subprocess
import sys

import pytest

from tests.records import answered, fixture
from tests.services import eventually


class Running:
    """A command that goes on until it is stopped, with its output in files."""

    def __init__(self, studio, number, arguments):
        self.out, self.err = (studio.folder / f"{number}.{name}" for name in ("out", "err"))
        with self.out.open("w") as out, self.err.open("w") as err:
            self.process = subprocess.Popen(
                studio.command(*arguments),
                env=studio.env,
                stdin=subprocess.PIPE,
                stdout=out,
                stderr=err,
                # A test run in the background ignores SIGINT, and its children would too.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    def send(self, value):
        self.process.stdin.write(json.dumps(value).encode() + b"\n")
        self.process.stdin.flush()

    def shows(self, text):
        return eventually(lambda: text in self.out.read_text() + self.err.read_text())

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)
        assert self.process.wait(20) == 0
        assert "Traceback" not in self.err.read_text()
        return self.out.read_text()


@pytest.fixture
def studio(own_studio):
    return own_studio()


@pytest.fixture
def start(studio):
    started = []

    def run(*arguments):
        started.append(Running(studio, len(started), arguments))
        return started[-1]

    yield run
    for running in started:
        running.process.kill()
        running.process.communicate()


def test_piped_events_reach_tail_as_they_come_and_cannot_control_the_terminal(start):
    tail = start("tail", "--project", "later")
    tail.shows("Events after")
    follow = start("ingest", "--follow", "-", "--project", "later")
    request, reply = answered("Well?\x1b[2J\x9b31m\u202e").events
    follow.send(request)
    follow.shows("running")
    tail.shows("Well?")
    follow.send(reply)
    follow.shows("completed")
    tail.shows("Yes.")
    changes, events = follow.interrupt().splitlines(), tail.interrupt().splitlines()
    assert [line.split()[0] for line in changes] == ["Turns:", "new", "extended"]
    assert len(events) == 2
    assert all(line.isprintable() for line in changes + events)


@pytest.mark.both_modes
def test_tail_starts_from_now_or_resumes_after_a_cursor(studio, start):
    studio.output("ingest", "-", input=json.dumps(answered("Old\x9b").document()))
    whole, recent = start("tail", "--json", "--cursor", "0"), start("tail")
    whole.shows("Yes.")
    recent.shows("Events after")
    printed = whole.interrupt()
    assert printed.isascii()
    first, second = map(json.loads, printed.splitlines())
    resumed = start("tail", "--json", "--cursor", first["cursor"])
    resumed.shows("Yes.")
    assert json.loads(resumed.interrupt()) == second
    assert recent.interrupt() == ""
    assert "lies ahead" in studio.run("tail", "--cursor", 2**60).stderr


def test_following_a_pipe_ends_with_it_and_refuses_a_cut_off_line(studio):
    done = studio.run("ingest", "--follow", "-", input=json.dumps(answered().document()) + '\n{"a')
    assert done.returncode == 1
    assert "completed" in done.stdout
    assert done.stderr == "refused -: line 2: the JSON stops before its end, as if cut off\n"


@pytest.mark.parametrize("options", [[], ["--follow"]])
def test_a_store_can_be_piped(studio, options):
    command = studio.command("ingest", "-", *options)
    subprocess.run(command, env=studio.env, input=fixture("a2a/05-*/tasks.db"), check=True)
    assert len(studio.output("turns").splitlines()) == 3


@pytest.mark.parametrize("module", ["studio.settings", "turns.management.commands.tail"])
def test_ctrl_c_while_a_command_loads_prints_nothing(studio, module):
    script = f"""
import sys
from studio.cli import main

class Interrupting:
    def find_spec(name, *_):
        if name == {module!r}:
            raise KeyboardInterrupt

sys.meta_path.insert(0, Interrupting)
main()
"""
    command = [sys.executable, "-c", script, "tail"]
    done = subprocess.run(command, env=studio.env, capture_output=True, timeout=30, check=False)
    assert (done.returncode, done.stderr) == (130, b"")
