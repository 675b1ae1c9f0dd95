"""Two ways to run out of space, neither of which fills the machine's own disk."""

import os
import resource
import subprocess
import tempfile
from contextlib import contextmanager

import pytest

from tests import services


@contextmanager
def no_file_may_grow(process):
    """Needs no privilege, and so works anywhere."""
    _, most = before = resource.prlimit(process.popen.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(process.popen.pid, resource.RLIMIT_FSIZE, (0, most))
    try:
        yield
    finally:
        resource.prlimit(process.popen.pid, resource.RLIMIT_FSIZE, before)


class SmallDisk:
    """A tmpfs in a namespace of its own. Only a command that begins with `prefix` sees it."""

    def __init__(self, path, holder, options):
        self.path, self._options = path, options
        self.prefix = [
            "nsenter",
            f"--target={holder}",
            "--user",
            "--mount",
            "--preserve-credentials",
        ]

    @contextmanager
    def full(self):
        filler = f"{self.path}/filler"
        filling = self._run("dd", "if=/dev/zero", f"of={filler}", "bs=4096")
        assert "No space left" in filling.stderr
        try:
            yield
        finally:
            self._run("rm", filler).check_returncode()

    def _run(self, *command):
        env = os.environ | {"LC_ALL": "C"}
        options = {"env": env, "capture_output": True, "text": True, **self._options}
        return subprocess.run([*self.prefix, *command], **options)


@contextmanager
def small_disk(for_postgresql):
    with tempfile.TemporaryDirectory() as path:
        options = services.as_postgresql(path) if for_postgresql else {}
        mount = 'mount -t tmpfs -o size=128m,mode=700 small "$0" && echo mounted && exec cat'
        command = [
            "unshare",
            "--map-current-user",
            "--keep-caps",
            "--mount",
            "sh",
            "-c",
            mount,
            path,
        ]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, **pipes, **options) as holder:
            if not holder.stdout.readline():
                pytest.skip("this machine allows no user namespaces")
            yield SmallDisk(path, holder.pid, options)
