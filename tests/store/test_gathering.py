"""Small batches that wait together share a commit, and each still has its own answer."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connections

from tests import services
from tests.records import START, answered, long_turn, only, send, session, turns_of
from turns.models import Origin
from turns.record import limits
from turns.store import seals
from turns.store.commits import gathering

pytestmark = [pytest.mark.both_modes, pytest.mark.django_db(transaction=True)]


@pytest.fixture
def at_once(project, monkeypatch):
    """Sends files from threads of their own, all during one commit. Gives their receipts."""
    line = gathering._lines[project.id, Origin.SNAPSHOT, "tests"] = gathering._Line()
    one_writer, append = threading.Lock(), gathering.append

    def in_turn(*arguments):  # a database in memory has no writer wait
        with one_writer:
            return append(*arguments)

    def sending(file):
        try:
            return send(project, file)
        finally:
            connections.close_all()

    def send_all(*files):
        with ThreadPoolExecutor(len(files)) as threads, line.committing:
            sent = []
            for file in files:
                sent.append(threads.submit(sending, file))
                services.eventually(lambda: len(line.waiting) == len(sent))
        return [each.result() for each in sent]

    monkeypatch.setattr(gathering, "append", in_turn)
    return send_all


def effects(receipts):
    return [list(receipt.turns.values()) for receipt in receipts]


def test_they_share_one_seal(project, at_once):
    held, growing = answered(), session().asks("Why?")
    send(project, held, growing)
    before = seals.head(project.id)
    receipts = at_once(answered(), held, growing.replies("Because."), answered())
    assert effects(receipts) == [["new"], ["known"], ["extended"], ["new"]]
    assert len({id for receipt in receipts for id in receipt.turns}) == 4
    assert seals.head(project.id) == before + 1
    assert [turn["outcome"] for turn in turns_of(project)] == ["completed"] * 4


def test_two_of_one_turn_do_not(project, at_once):
    made = session().asks("Why?")
    asked = json.dumps(made.document()).encode()
    receipts = at_once(asked, made.replies("Because."), asked, answered())
    assert effects(receipts) == [["new"], ["extended"], ["known"], ["new"]]


def test_a_repeat_is_known_though_another_extends_its_turn_by_other_ids(project, at_once):
    def span(trace, number, **attributes):
        named = [{"key": key, "value": {"stringValue": text}} for key, text in attributes.items()]
        times = {"startTimeUnixNano": f"{int(START)}000000000"}
        ids = {"traceId": trace * 32, "spanId": f"{number:016}", "name": "step"}
        return {
            "resourceSpans": [{"scopeSpans": [{"spans": [ids | times | {"attributes": named}]}]}]
        }

    made = session().asks("Why?")
    invocation = made.events[0]["invocationId"]
    link = {"gen_ai.operation.name": "chat", "gcp.vertex.agent.invocation_id": invocation}
    send(project, made, span("a", 1, **link))
    first, second = at_once(made, span("a", 2, **{"gen_ai.operation.name": "chat"}))
    assert first.turns.keys() == second.turns.keys()
    assert effects([first, second]) == [["known"], ["extended"]]


def test_a_batch_that_is_refused_takes_no_other_with_it(project, at_once, monkeypatch):
    full = long_turn(2)
    send(project, full)
    monkeypatch.setattr(limits, "EVENTS_PER_TURN", 4)
    late = only(full.replies("Done."), full.events[-1:])
    receipts = at_once(answered(), late, answered())
    assert effects(receipts) == [["new"], [], ["new"]]
    assert [receipt.refused for receipt in receipts] == [0, 1, 0]
