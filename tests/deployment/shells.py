"""Runs the commands of docs/deployment.md as they are written there."""

import os
import shlex
import subprocess
import sys

from tests.docs.pages import ROOT, tokens
from tests.studios import MANAGE


def documented(words):
    """The one block of commands that has these words in it."""
    blocks = [each for each in tokens(ROOT / "docs/deployment.md") if each.type == "fence"]
    (found,) = [each.content for each in blocks if words in each.content]
    return found


def with_addresses(text, addresses):
    """Puts a test's own servers in place of every example."""
    for example, own in addresses.items():
        assert example in text
        text = text.replace(example, own)
    assert "example.com" not in text
    return text


class Shell:
    """A user's shell, with `turn-studio` on its path. It keeps what a script exports."""

    def __init__(self, home):
        self.home = home
        (programs := home / "bin").mkdir(parents=True)
        command = shlex.join([sys.executable, str(MANAGE)])
        (programs / "turn-studio").write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (programs / "turn-studio").chmod(0o755)
        self.env = {"HOME": str(home), "PATH": f"{programs}:{os.environ['PATH']}"}

    def run(self, script, input=""):
        done = subprocess.run(
            ["sh", "-ec", f"{script}\nenv -0 > ~/exported"],
            **self.place,
            input=input,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        exported = (self.home / "exported").read_text().split("\0")[:-1]
        self.env = dict(each.split("=", 1) for each in exported)
        return done.stdout + done.stderr

    @property
    def place(self):
        return {"cwd": self.home, "env": self.env}
