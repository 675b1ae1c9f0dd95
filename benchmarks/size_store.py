"""Fills a project with small turns, in which each kind of search term is both rare and common."""

import json
import random
from itertools import islice

from django.contrib.auth.models import User
from django.db import connection

from benchmarks.size_copies import Copies
from studio.accounts import members, projects
from studio.accounts.models import Project, Role
from tests.records import send
from turns.examples.writing import Session
from turns.models import Finding
from turns.review import saved_filters, sign_offs, triage
from turns.store import aliases, seals
from turns.store.figures import totals
from turns.store.listing import Filters

START = 1_780_000_000
PERSON, OTHER = "reviewer-a", "reviewer-b"
BATCH = 1000
TURNS_PER_THREAD = 5
EARLY = 1000  # threads
SECONDS_APART = 30


def thread(number: int, age: str = "late") -> Session:
    """What is rare is in the ten oldest threads only."""
    chance, is_rare = random.Random(number), number < 10
    agent = "rare" if is_rare else f"agent-{number % 5}"
    made = Session(START + SECONDS_APART * number, f"user-{number % 500}", agent, seed=number)
    for _ in range(TURNS_PER_THREAD):
        made.asks(f"{'rare' if is_rare else 'common'} {age} word{chance.randrange(100)} order")
        if chance.random() < 0.5:
            made.uses(("rare" if is_rare else "common", {"id": chance.randrange(10**6)}))
            made.gets({"error": "timed out"} if chance.random() < 0.2 else {"found": 1})
        if chance.random() < 0.05:
            made.fails("UNAVAILABLE", "the model is overloaded")
        else:
            made.replies("The order has shipped.")
    return made


def filled(turns: int) -> tuple[Project, User]:
    """The first 10,000 turns are ingested, and the others are copies of their later half."""
    project = projects.for_writing("size", PERSON)
    if not User.objects.filter(username=PERSON).exists():
        begin(project, EARLY).add(range(1, turns // (EARLY * TURNS_PER_THREAD) - 1))
        if connection.vendor == "postgresql":  # as its autovacuum would have by now
            connection.cursor().execute("VACUUM ANALYZE")
    return project, User.objects.get(username=PERSON)


def begin(project: Project, threads: int) -> Copies:
    """Ingests so many early threads, and as many late ones, which can then be copied."""
    members.add(project, User.objects.create(username=PERSON), Role.ADMIN, PERSON)
    members.add(project, User.objects.create(username=OTHER), Role.REVIEWER, PERSON)
    saved_filters.save(project.id, PERSON, "Failed", Filters(outcome="failed"))
    saved_filters.save(project.id, PERSON, "A tool", Filters(q="tool:common"))
    oldest = _ingest(project, range(threads), "early")[:10]
    triage.label(project.id, PERSON, oldest, "rare", True)
    before = seals.head(project.id)
    late = _ingest(project, range(threads, 2 * threads), "late")
    its_seals = range(before + 1, seals.head(project.id) + 1)
    return Copies(project.id, (min(late), aliases.mint()), its_seals, threads * SECONDS_APART)


def placeholders(project: Project) -> dict[str, str | None]:
    """What the paths name: the oldest failed turn, with its cause and thread."""
    finding = Finding.objects.filter(project=project, kind="model_error").earliest("time")
    root = finding.root
    names = {"finding": finding.kind, "cause": finding.cause, "session": root.session}
    return names | {"turn": root.id, "thread": root.thread_id, "project": project.name}


def next_threads(project: Project, count: int) -> list[bytes]:
    """Files that follow on from what the store holds."""
    held = totals.of_project(project.id).threads
    return [json.dumps(thread(held + each).document()).encode() for each in range(count)]


def _ingest(project: Project, numbers: range, age: str) -> list[str]:
    made, threads = [], (thread(number, age) for number in numbers)
    while batch := list(islice(threads, BATCH // TURNS_PER_THREAD)):
        made += (ids := list(send(project, *batch).turns))
        _review(project.id, ids)
    return made


def _review(project_id: int, ids: list[str]) -> None:
    triage.label(project_id, PERSON, ids[::20], "common", True)
    triage.queue(project_id, PERSON, ids[::100], True)
    triage.assign(project_id, PERSON, ids[1::50], PERSON)  # an inbox's page is full at either size
    triage.assign(project_id, PERSON, ids[::200], OTHER)
    for id in ids[::200][1:] + ids[1::200]:
        sign_offs.add(project_id, PERSON, id, "accepted", "", sign_offs.mark_of(project_id, id))
