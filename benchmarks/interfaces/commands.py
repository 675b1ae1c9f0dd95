"""Each command from its start to its end, on a small and on a large store that nothing serves."""

import json
import secrets
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from benchmarks.interfaces import formats
from benchmarks.interfaces.bench import Bench
from benchmarks.interfaces.table import Floor, Row, Sizes, Work
from tests.studios import PASSWORD, Studio

TURNS = Sizes(5, 500, "turns")
BARE_DJANGO = """
import django, django.conf
django.conf.settings.configure(
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3"}},
)
django.setup()
"""
FLOOR = Floor(
    "Django", lambda _: partial(subprocess.check_call, [sys.executable, "-c", BARE_DJANGO])
)

# In order: the last one erases what the others read.
COMMANDS = (
    "--help",
    "token reader",
    "link",
    "admin first-admin",
    "key",
    "checkpoint",
    "migrate",
    "worker --help",
    "ingest {session}",
    "run ops Hello.",
    "turns",
    "turns --json",
    "export",
    "export --bundle {thread}",
    "verify {bundle}",
    "verify",
    "rebuild",
    "backup {folder}",
    "erase --thread {thread} --yes",
)
EMBEDDED_ONLY = ("link", "backup {folder}")


@dataclass(frozen=True)
class Store:
    """Holds one thread."""

    studio: Studio
    thread: str


def rows(bench: Bench) -> Iterator[Row]:
    yield Row(
        "Command `serve`, until it listens", TURNS, partial(_serving, bench), FLOOR, warms_up=False
    )
    yield Row(
        "Command `tail`, to its first line", TURNS, partial(_tailing, bench), FLOOR, warms_up=False
    )
    if bench.is_team:
        yield Row("Command `move`", TURNS, partial(_moving, bench), FLOOR, warms_up=False)
    for command in COMMANDS:
        if not (bench.is_team and command in EMBEDDED_ONLY):
            yield Row(
                f"Command `{command}`",
                TURNS,
                partial(_running, bench, command),
                FLOOR,
                warms_up=False,
            )


def _store(bench: Bench, turns: int, **variables: str) -> Store:
    studio, made = bench.new_studio(secrets.token_hex(4), **variables), bench.inputs.thread(turns)
    studio.output("ingest", "-", input=json.dumps(made.document()))
    return Store(studio, json.loads(studio.output("turns", "--json"))[0]["thread"])


def _running(bench: Bench, command: str, turns: int) -> Work:
    store, path = bench.once(_store, bench, turns), bench.folder / secrets.token_hex(4)
    contents: dict[str, Callable[[], bytes]] = {
        "{session}": lambda: formats.adk_sessions([bench.inputs.turn(3)]),
        "{bundle}": lambda: subprocess.check_output(
            store.studio.command("export", "--bundle", store.thread), env=store.studio.env
        ),
    }
    for word in contents.keys() & command.split():
        path.write_bytes(contents[word]())
    names = {"thread": store.thread, "session": path, "bundle": path, "folder": path}
    words = [word.format(**names) for word in command.split()]
    return partial(store.studio.output, *words, input=PASSWORD)


def _moving(bench: Bench, turns: int) -> Work:
    embedded = _store(bench, turns, DATABASE_URL="", REDIS_URL="").studio
    embedded.output("backup", backup := bench.folder / secrets.token_hex(4))
    team = bench.new_studio(
        secrets.token_hex(4),
        STUDIO_SECRET_KEY=(backup / "secret-key").read_text().strip(),
        STUDIO_SIGNING_KEY=(backup / "signing-key").read_text().strip(),
    )
    return partial(team.output, "move", backup)


def _serving(bench: Bench, turns: int) -> Work:
    studio = bench.once(_store, bench, turns).studio
    return lambda: studio.start().stop()


def _tailing(bench: Bench, turns: int) -> Work:
    studio = bench.once(_store, bench, turns).studio

    def work() -> None:
        command, piped = studio.command("tail", "--cursor", 0), subprocess.PIPE
        with subprocess.Popen(command, env=studio.env, stdout=piped, stderr=piped) as tail:
            line = tail.stdout.readline()
            tail.kill()
        assert line

    return work
