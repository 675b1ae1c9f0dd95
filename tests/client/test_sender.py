import socket
import time
from email.utils import formatdate
from itertools import pairwise

import pytest

from tests.client.mock_studio import Answer
from tests.client.programs import logged_by
from tests.services import eventually
from turn_studio_client import Sender
from turn_studio_client.routes import Record, Route

WORDS = Route("/words", "text/plain", lambda batch: b" ".join(r.body for r in batch), len)

PROGRAM = """
import multiprocessing, os, sys
from turn_studio_client import Sender
from turn_studio_client.routes import Record, Route
route = Route("/words", "text/plain", lambda batch: b" ".join(r.body for r in batch), len)
sender = Sender(exit_wait_s=float(os.environ.get("WAIT", 10)))
def say(word):
    sender.send(Record(route, word))
"""


def say(sender, *words):
    for word in words:
        sender.send(Record(WORDS, word.encode()))


def heard(mock):
    return b" ".join(mock.taken("/words")).decode().split()


def hold_up(mock, sender):
    """Leaves the sender waiting for an answer."""
    mock.answering.clear()
    say(sender, "held")
    eventually(lambda: mock.requests)


def test_it_sends_unasked_with_the_token(mock, outbox):
    say(outbox, "one")
    assert eventually(lambda: heard(mock)) == ["one"]
    assert mock.requests[0].headers["Authorization"] == "Bearer a-token"


def test_a_silent_studio_holds_nobody_up_and_the_backlog_leaves_as_one_batch(mock, outbox):
    hold_up(mock, outbox)
    say(outbox, *map(str, range(200)))
    assert not outbox.flush(0.05)
    mock.answering.set()
    assert outbox.flush(10)
    assert heard(mock) == ["held", *map(str, range(200))]
    assert len(mock.requests) == 2


@pytest.mark.parametrize("status", [None, 429, 502, 503, 504])
def test_it_retries_what_may_pass(mock, outbox, status):
    mock.answers = [Answer(status, {"Retry-After": "soon"})]
    say(outbox, "one")
    assert outbox.flush(10)
    assert (heard(mock), outbox.drops.total) == (["one"], 0)


def test_it_backs_off(mock, outbox):
    mock.answers = [Answer(503)] * 3
    say(outbox, "one")
    eventually(lambda: heard(mock))
    waits = [later.time - earlier.time for earlier, later in pairwise(mock.requests)]
    assert all(wait >= least for wait, least in zip(waits, [0.05, 0.1, 0.2], strict=True))


@pytest.mark.parametrize("as_date", [False, True])
def test_even_a_flush_honours_retry_after(mock, outbox, as_date):
    when = formatdate(time.time() + 2, usegmt=True) if as_date else "1"
    mock.answers = [Answer(429, {"Retry-After": when})]
    started = time.monotonic()
    say(outbox, "one")
    assert outbox.flush(10)
    assert mock.requests[1].time - started >= 0.95


@pytest.mark.parametrize("status", [302, 400, 401, 404, 500])
def test_it_drops_and_logs_what_will_not_pass(mock, outbox, caplog, status):
    mock.answers = [Answer(status)]
    for word in ("lost", "kept"):
        say(outbox, word)
        assert outbox.flush(10)
    assert heard(mock) == ["kept"]
    assert f"dropped 1 record(s): the studio answered {status}" in caplog.text


def test_it_gives_up_on_a_studio_that_stays_away(caplog):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        sender = Sender(f"http://127.0.0.1:{unanswered.getsockname()[1]}", retry_for_s=0.1)
        say(sender, "one")
        assert sender.flush(10)
    assert "dropped 1 record(s): the studio did not answer" in caplog.text


def test_a_bad_record_spares_its_batch(mock, outbox):
    mock.decide = lambda request: Answer(413 if b"huge" in request.body else 200)
    hold_up(mock, outbox)
    say(outbox, "a", "b", "huge", "c")
    mock.answering.set()
    assert outbox.flush(10)
    assert (heard(mock), outbox.drops.total) == (["held", "a", "b", "c"], 1)


def test_a_full_buffer_loses_its_oldest_and_logs_the_count(mock, caplog):
    sender = Sender(mock.url, buffer_bytes=len("held") + 6)
    hold_up(mock, sender)
    say(sender, *map(str, range(10, 60)), "larger-than-the-buffer")
    mock.answering.set()
    assert sender.flush(10)
    assert heard(mock) == ["held", "57", "58", "59"]
    assert [record.args[0] for record in caplog.records] == [1, 47]


def test_bad_settings_are_logged_and_never_raised(mock, caplog):
    for url, token in [("no scheme", "t"), ("http://[", "t"), (mock.url, "two\nlines")]:
        sender = Sender(url, token)
        say(sender, "one")
        assert sender.flush(10)
        assert sender.drops.total == 1
    assert "STUDIO_URL" in caplog.text and "STUDIO_TOKEN" in caplog.text
    assert "lines" not in caplog.text


def test_the_latest_streamed_text_wins_at_a_limited_rate_with_no_retry(mock, outbox):
    mock.answers = [Answer(503)]
    outbox.stream("reply", lambda: b"first")
    eventually(lambda: mock.requests)
    for count in range(100):
        outbox.stream("reply", lambda count=count: b"%d" % count)
    outbox.stream("finished", lambda: b"stale")
    outbox.end_stream("finished")
    eventually(lambda: mock.taken("/api/v1/streams"))
    first, second = mock.requests
    assert (first.body, second.body) == (b"first", b"99")
    assert second.time - first.time >= 0.2


def test_one_sender_is_shared_for_each_studio_and_token(mock, monkeypatch):
    monkeypatch.setenv("STUDIO_URL", mock.url + "/")
    monkeypatch.setenv("STUDIO_TOKEN", "one\n")
    assert Sender.shared() is Sender.shared(mock.url, "one")
    assert Sender.shared() is not Sender.shared(token="two")


def test_it_flushes_at_exit_and_imports_no_framework(mock):
    code = "say(b'last'); assert not {'django', 'google.adk', 'opentelemetry'} & set(sys.modules)"
    assert logged_by(PROGRAM + code, STUDIO_URL=mock.url) == ""
    assert heard(mock) == ["last"]


def test_the_flush_at_exit_is_bounded_and_counts_what_is_left(mock):
    mock.answering.clear()
    log = logged_by(PROGRAM + "say(b'a'); say(b'b')", STUDIO_URL=mock.url, WAIT="0.2")
    assert f"dropped 2 record(s): {mock.url} had not taken them at exit" in log


@pytest.mark.parametrize(
    "fork",
    [
        "os.wait() if os.fork() else say(b'child')",
        "multiprocessing.get_context('fork').Process(target=say, args=[b'child']).start()",
    ],
)
def test_a_forked_child_sends_its_own_records_only(mock, fork):
    logged_by(PROGRAM + f"say(b'parent'); {fork}", STUDIO_URL=mock.url)
    assert sorted(heard(mock)) == ["child", "parent"]
