"""Imports a large JSON Lines file, then exports, verifies and rebuilds the project, at two sizes.

    .venv/bin/python -m benchmarks.large_file FOLDER [--megabytes 1000] [--lines spans|events]

Each command runs in a process of its own. Its CPU time leaves out PostgreSQL's. With DATABASE_URL
set, the stores are the databases `size_file_MEGABYTES` on that server, which must not exist yet.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import accumulate, count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.stores import environment
from tests.traces import START, Trace
from turns.examples.writing import Session

STEPS = 3
MANAGE = Path(__file__).parent.parent / "manage.py"


class Prose:
    """Words as frequent as in a language, and numbers that seldom come twice."""

    def __init__(self) -> None:
        self.chance = chance = random.Random(0)
        letters = "etaoinshrdlucmfw"
        words = ["".join(chance.choices(letters, k=chance.randint(2, 10))) for _ in range(30_000)]
        weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
        self.lines = [
            " ".join(chance.choices(words, cum_weights=weights, k=28)) for _ in range(20_000)
        ]

    def __call__(self, kilobytes: int) -> str:
        lines = self.chance.choices(self.lines, k=5 * kilobytes)
        return "\n".join(f"{self.chance.randrange(10**6)} {line}" for line in lines)


def spans(number: int, prose: Prose) -> list[dict[str, Any]]:
    """Each request repeats the turn's history, as in real traces."""
    trace, history = Trace(START + number * 10**10), [_message("user", prose(1))]
    with trace.agent("ops") as root:
        for _ in range(STEPS):
            asked = {"gen_ai.input.messages": json.dumps(history)}
            (id,) = trace.model(root, calls=["read_logs"], attributes=asked)
            with trace.tool(root, "read_logs", id, result := prose(6)):
                history.append(_message("tool", result))
        trace.model(root, prose(1), attributes={"gen_ai.input.messages": json.dumps(history)})
    return trace.spans


def events(number: int, prose: Prose) -> list[dict[str, Any]]:
    made = Session(START / 10**9 + 10 * number, seed=number).asks(prose(1))
    for step in range(STEPS):
        made.uses(("read_logs", {"page": step})).gets({"log": prose(12)})
    return made.replies(prose(1)).events


def _message(role: str, text: str) -> dict[str, Any]:
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def write(path: Path, lines: str, megabytes: int) -> None:
    prose, turn = Prose(), {"spans": spans, "events": events}[lines]
    with path.open("w") as file:
        for number in count():
            file.writelines(json.dumps(line) + "\n" for line in turn(number, prose))
            if file.tell() >= megabytes * 10**6:
                return


def measure(folder: Path, lines: str, megabytes: int) -> Iterator[str]:
    write(path := folder / "turns.jsonl", lines, megabytes)
    variables = os.environ | environment(folder, f"file_{megabytes}")
    for command in (["ingest", str(path)], ["export"], ["verify"], ["rebuild"]):
        began = time.perf_counter()
        with subprocess.Popen(
            [sys.executable, MANAGE, *command], env=variables, stdout=subprocess.DEVNULL
        ) as process:
            _, status, used = os.wait4(process.pid, 0)
        assert status == 0, command
        wall, cpu = time.perf_counter() - began, used.ru_utime + used.ru_stime
        figures = f"{wall:.0f} s | {cpu:.1f} s | {cpu / megabytes * 1000:.0f} ms"
        yield f"| `{command[0]}` | {megabytes:,} MB | {figures} | {used.ru_maxrss / 1000:.0f} MB |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with room for three times the file")
    parser.add_argument("--megabytes", type=int, default=1000, help="and a tenth of it")
    parser.add_argument("--lines", choices=("spans", "events"), default="spans")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    print("| Command | File | Time | CPU | CPU per MB | Peak memory |\n|---|--:|--:|--:|--:|--:|")
    for megabytes in (options.megabytes // 10, options.megabytes):
        with TemporaryDirectory(dir=options.folder) as folder:
            for row in measure(Path(folder), options.lines, megabytes):
                print(row, flush=True)


if __name__ == "__main__":
    main()
