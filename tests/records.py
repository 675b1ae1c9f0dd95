"""Records for tests, and ways to send and read them."""

import io
import json
import secrets
from pathlib import Path

import msgspec

from studio.accounts.models import Project
from turns.examples.writing import Session
from turns.models import Origin, RootTurn
from turns.store import whole
from turns.store.commits.ingest import Ingest

CORPUS = Path(__file__).parent / "corpus"
ALL_CASES = sorted(path.parent for path in CORPUS.glob("*/*/expected.json"))
# One or more for each source and each shape of turn, for tests of what follows the readers.
CASES = [case for case in ALL_CASES if case.parent.name in ("a2a", "adk", "otlp")]
START = 1_790_000_000.0


def case_name(case):
    return f"{case.parent.name}/{case.name}"


def expected(case):
    return json.loads((case / "expected.json").read_text())


def fixture(pattern):
    (path,) = CORPUS.glob(pattern)
    return path.read_bytes()


def session(start=START, **options):
    return Session(start, **options)


def answered(text="Is checkout healthy?", **options):
    return session(**options).asks(text).replies("Yes.")


def long_turn(steps, **options):
    made = session(**options).asks("Survey everything.")
    for number in range(steps):
        made.uses(("probe", {"number": number})).gets({"found": number})
    return made


def only(made, events):
    """A session's document with just some of its events."""
    return made.document() | {"events": events}


def new_project():
    return Project.objects.create(name=f"p{secrets.token_hex(4)}")


def send(project, *files, origin=Origin.SNAPSHOT):
    """Ingests files, each given as bytes, as a Session, or as a JSON value."""
    ingest = Ingest(project.id, "tests", origin)
    for file in files:
        value = file.document() if isinstance(file, Session) else file
        data = value if isinstance(value, bytes) else json.dumps(value).encode()
        ingest.read("file", io.BufferedReader(io.BytesIO(data)))
    return ingest.finish()


def turns_of(project):
    roots = list(RootTurn.objects.filter(project=project).order_by("time", "id"))
    found = whole.whole_turns(roots)
    return json.loads(msgspec.json.encode([found[root.id] for root in roots]))


def read(*files):
    """The whole turns that some files give in a new project."""
    project = new_project()
    receipt = send(project, *files)
    assert not receipt.refusals
    return turns_of(project)


def without_minted_ids(turns):
    """Turns as they compare between projects: ids give way to their order of appearance."""
    text = json.dumps(turns)
    minted = [turn[name] for turn in turns for name in ("id", "thread")]
    for number, id in enumerate(dict.fromkeys(minted)):
        text = text.replace(id, f"#{number}")
    return json.loads(text)
