"""Private servers on loopback, which live as long as the test run."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(check, seconds=45):
    """Waits until `check` gives something true, and returns it."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.03)
    return result


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def python_of(version):
    """On the path, or one of pyenv's, whose stand-ins on the path work only once it is chosen."""
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    found = [*pyenv.glob(f"versions/{version}.*/bin/python"), shutil.which(f"python{version}")]
    return found[0] or pytest.skip(f"Python {version} is not installed")


def chromium():
    return next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )


def _postgresql_program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    return str(debian[-1]) if debian else shutil.which(name)


def missing_for_team():
    needed = {"PostgreSQL": _postgresql_program("initdb"), "Redis": shutil.which("redis-server")}
    return " and ".join(name for name, found in needed.items() if not found)


class Service:
    """A server that a test may stop, and start again on the same address and data."""

    def __init__(self, url, command, is_ready, stopped_by=signal.SIGTERM, **options):
        self.url, self._command, self._is_ready = url, command, is_ready
        self._stopped_by, self._options = stopped_by, options

    @property
    def is_up(self):
        return self._process.poll() is None

    def start(self):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.STDOUT}
        self._process = subprocess.Popen(self._command, **quiet, **self._options)
        eventually(self._is_ready)

    def stop(self, by=None):
        self._process.send_signal(by or self._stopped_by)
        self._process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()


def as_postgresql(folder):
    """The options for a process that works in this folder. PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return {"cwd": folder}
    shutil.chown(folder, "nobody")
    return {"cwd": folder, "user": "nobody"}


@contextmanager
def postgresql_server(disk=None):
    """With a small disk, its tables lie on that. Its log never does: it could not run without."""
    port, prefix = free_port(), disk.prefix if disk else []
    with tempfile.TemporaryDirectory() as folder:
        options = as_postgresql(folder)
        data = ["-D", f"{disk.path if disk else folder}/data"]
        create = [_postgresql_program("initdb"), *data, "-U", "studio", "-A", "trust", "-E", "UTF8"]
        create += ["--waldir", f"{folder}/log", "--no-sync", "--no-locale"]
        subprocess.run([*prefix, *create], check=True, capture_output=True, **options)
        address = ["-h", "127.0.0.1", "-p", str(port)]
        start = [*prefix, _postgresql_program("postgres"), *data, *address, "-k", ""]
        ready = [_postgresql_program("pg_isready"), "-q", "-U", "studio", *address]
        url = f"postgresql://studio@127.0.0.1:{port}/postgres"
        with Service(
            url, start, lambda: not subprocess.call(ready), signal.SIGINT, **options
        ) as up:
            yield up


def redis_server(port=None):
    port = port or free_port()
    start = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    return Service(f"redis://127.0.0.1:{port}", start, lambda: listens(port))


@contextmanager
def postgresql():
    with postgresql_server() as server:
        yield server.url


@contextmanager
def redis(port=None):
    with redis_server(port) as server:
        yield server.url
