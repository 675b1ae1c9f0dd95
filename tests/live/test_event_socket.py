import json
import re
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from tests.records import answered, long_turn
from tests.studios import Sender

pytestmark = pytest.mark.both_modes


def frames(socket, count):
    found = [json.loads(socket.recv(20)) for _ in range(count)]
    with pytest.raises(TimeoutError):
        socket.recv(0.3)
    return found


def test_it_sends_a_frame_for_each_new_event(sender):
    sender.send(answered("before").document())
    with sender.events() as socket:
        sender.send(long_turn(1).document())
        sender.ingest(answered("x" * 2**21).document())
        found = frames(socket, 6)
    assert [frame["kind"] for frame in found] == [
        "text",
        "model step",
        "call",
        "result",
        "text",
        "text",
    ]
    assert (found[2]["author"], found[2]["preview"]) == ("ops", "probe(number=0)")
    assert len(found[4]["preview"]) < 500


def verified_entries(sender):
    said = sender.studio.output("verify", "--project", sender.name)
    return int(re.search(r": (\d+) entries match ", said)[1])


def test_it_resumes_with_no_gap_or_repeat_under_concurrent_writers(sender):
    before = verified_entries(sender)  # the owner's sign-ins are on record in every project
    writers = [sender.send, sender.send, sender.send, sender.ingest] * 4
    seen, cursor = [], "0"
    with ThreadPoolExecutor(4) as pool:
        sending = [pool.submit(write, long_turn(5).document()) for write in writers]
        while len(seen) < 16 * 16:
            with sender.events(cursor, max_queue=None) as socket:
                seen += [json.loads(socket.recv(20)) for _ in range(16)]
            cursor = seen[-1]["cursor"]
    assert not any(future.exception() for future in sending)
    with sender.events("0") as socket:
        assert frames(socket, 16 * 16) == seen
    assert verified_entries(sender) == before + 2 * len(writers)  # each import and its act


def test_an_idle_socket_stays_open(sender):
    with sender.events() as socket:
        time.sleep(6 if sender.studio.is_team else 0.5)  # past redis-py's read timeout
        sender.send(answered().document())
        assert len(frames(socket, 2)) == 2


@pytest.mark.parametrize("cursor", ["soon", "-1", "9" * 18])
def test_a_bad_cursor_closes_it_with_the_cause(sender, cursor):
    with sender.events(cursor) as socket:
        assert "cursor" in json.loads(socket.recv(10))["error"]
        with pytest.raises(ConnectionClosed, match="4400"):
            socket.recv(10)


def test_it_admits_only_a_token_that_may_read_and_no_other_origin(studio, sender):
    attempts = [
        lambda: Sender(studio, sender.name, "wrong").events(),
        lambda: studio.project("ingest").events(),
        lambda: sender.events(origin="http://elsewhere.example"),
        lambda: connect(f"ws://127.0.0.1:{studio.port}/ws/unknown", proxy=None),
    ]
    for attempt in attempts:
        with pytest.raises(InvalidStatus, match="403"), attempt():
            pass


def test_the_pages_socket_needs_the_cookie_and_our_own_origin(studio, sender, signed_in):
    sender.send(answered().document())
    cookie = {"Cookie": "; ".join(f"{c['name']}={c['value']}" for c in signed_in["cookies"])}
    url = f"ws://127.0.0.1:{studio.port}/ws/pages?project={sender.name}&cursor=0"
    with connect(url, additional_headers=cookie, origin=studio.url, proxy=None) as socket:
        assert json.loads(socket.recv(10))["touched"]
    for headers, origin in [({}, studio.url), (cookie, None), (cookie, "http://127.0.0.1:1")]:
        with (
            pytest.raises(InvalidStatus, match="403"),
            connect(url, additional_headers=headers, origin=origin, proxy=None),
        ):
            pass


def test_the_probes_are_open_to_all(studio):
    for path in ("healthz", "readyz"):
        assert httpx.get(f"{studio.url}/{path}", trust_env=False, timeout=30).status_code == 200


def test_a_chunked_body_is_read_whole(sender):
    body = json.dumps(answered().document()).encode()
    assert (
        sender.request("POST", "records", content=iter([body[:50], body[50:]])).json()["new"] == 1
    )
