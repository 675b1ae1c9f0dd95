"""The limits on requests, against a real server: Django's test client passes by its connections."""

import json
import os
import re
import socket
from contextlib import ExitStack, closing
from http.client import HTTPResponse
from pathlib import Path
from select import select

import httpx
import psutil
import pytest
from google.rpc.status_pb2 import Status

from studio.load import WINDOW_S, Head, Load
from tests.records import answered
from tests.services import eventually
from turns.record import limits
from turns.record.limits import MB

CHUNKED = {"Transfer-Encoding": "chunked"}
CHUNK = b"100000\r\n" + bytes(MB) + b"\r\n"
OF_FILES = ["/v1/traces", "/api/v1/records", "/api/v1/evals", "/projects/p/import"]
OF_FILES += ["/projects/p/evals"]
OTHERS = ["/api/v1/turns", "/mcp", "/a2a/ops", "/sign-in", "/healthz", "/static/x", "/ws/pages"]


def begun(studio, path, headers):
    """A connection on which the head of a request has been sent."""
    connection = socket.create_connection(("127.0.0.1", studio.port), timeout=30)
    lines = [f"POST {path} HTTP/1.1", "Host: localhost", *(f"{k}: {v}" for k, v in headers.items())]
    connection.sendall("\r\n".join([*lines, "", ""]).encode())
    return connection


def answer(studio, path, headers, *parts):
    with begun(studio, path, headers) as connection:
        for part in parts:
            connection.sendall(part)
        with closing(HTTPResponse(connection)) as response:
            response.begin()
            return response.status, response.read()


def spooled(studio):
    """Its open files that have no name, which psutil leaves out."""
    files = (os.path.realpath(each) for each in Path(f"/proc/{studio.server.pid}/fd").iterdir())
    return [file for file in files if file.endswith("(deleted)")]


def test_a_body_that_is_declared_too_large_is_refused_before_it_is_sent(studio):
    for paths, limit in [(OF_FILES, limits.FILE_BODY_BYTES), (OTHERS, limits.BODY_BYTES)]:
        for path in paths:
            status, body = answer(studio, path, {"Content-Length": limit + 1})
            assert (status, f"over {limits.megabytes(limit)}".encode() in body) == (413, True)


def test_a_refusal_takes_the_form_of_its_route(studio):
    huge = {"Content-Length": 10**12, "Expect": "100-continue"}
    assert "64 MB" in Status.FromString(answer(studio, "/v1/logs", huge)[1]).message
    assert "2.5 MB" in json.loads(answer(studio, "/mcp", huge)[1])["detail"]


def test_a_large_body_needs_a_token_before_it_is_taken_in(studio):
    for path in OF_FILES:
        headers = {"Authorization": "Bearer wrong", "Cookie": "studio=wrong"}
        assert answer(studio, path, headers | {"Content-Length": 60 * MB})[0] == 401
    assert answer(studio, "/v1/traces", CHUNKED, *[CHUNK] * 4)[0] == 401


def test_a_chunked_body_is_cut_off_at_the_limit_and_the_rest_is_not_kept(studio, sender):
    server = psutil.Process(studio.server.pid)
    assert answer(studio, "/sign-in", CHUNKED, *[CHUNK] * 3)[0] == 413
    memory = server.memory_info().rss
    with begun(studio, "/api/v1/records", sender.headers | CHUNKED) as connection:
        connection.sendall(CHUNK)
        eventually(lambda: spooled(studio))
        for _ in range(150):
            connection.sendall(CHUNK)
        assert connection.recv(12) == b"HTTP/1.1 413"
        assert not spooled(studio)
    assert server.memory_info().rss - memory < 20 * MB


def test_large_bodies_within_the_limit_pass_one_after_another_on_a_connection(studio, sender):
    with httpx.Client(headers=sender.headers, trust_env=False, timeout=30) as client:
        for as_sent in (bytes, lambda body: iter([body]), bytes):
            body = json.dumps(answered().document()).encode().ljust(3 * MB)
            response = client.post(f"{studio.url}/api/v1/records", content=as_sent(body))
            assert response.json()["new"] == 1


def test_a_body_that_no_view_reads_takes_no_memory_and_leaves_no_file(own_studio):
    studio = own_studio().start()
    headers, status = studio.project().headers | CHUNKED, Path(f"/proc/{studio.server.pid}/status")

    def peak_after(megabytes):
        assert answer(studio, "/v1/metrics", headers, *[CHUNK] * megabytes, b"0\r\n\r\n")[0] == 404
        return int(re.search(r"VmHWM:\s+(\d+)", status.read_text())[1]) * 1024

    before = peak_after(1)
    assert peak_after(60) - before < 20 * MB
    eventually(lambda: not spooled(studio))


def test_a_head_past_its_limit_is_refused(studio):
    assert answer(studio, "/api/v1/turns", {"Cookie": "a=" + "b" * 40_000})[0] == 401
    assert answer(studio, "/?" + "a" * limits.HEAD_BYTES, {})[0] == 431
    assert answer(studio, "/", {f"X-{n}": "a" * 1000 for n in range(70)})[0] == 431


def test_strangers_who_stall_cannot_use_up_the_room_of_known_senders(studio, sender):
    with ExitStack() as stack:
        head = {"Content-Length": 2 * MB + 1}
        count = limits.STRANGERS_BYTES // (2 * MB) + 2
        stalled = [stack.enter_context(begun(studio, "/v1/traces", head)) for _ in range(count)]
        for connection in stalled:
            connection.sendall(bytes(2 * MB))
        assert select(stalled, [], [], 30)[0][0].recv(12) == b"HTTP/1.1 503"
        assert sender.send(json.dumps(answered().document()).encode().ljust(5 * MB // 2))
        form = b"login=reviewer-a&password=secret"  # the view answers, and misses its CSRF token
        assert answer(studio, "/sign-in/", {"Content-Length": len(form)}, form)[0] == 403


def test_strangers_who_all_send_at_once_pass_their_limit_by_little(studio):
    count, server = 200, psutil.Process(studio.server.pid)
    before = server.io_counters().write_chars  # a body that is held goes to a file
    with ExitStack() as stack:
        head = {"Content-Length": 2 * MB}
        senders = [stack.enter_context(begun(studio, "/v1/traces", head)) for _ in range(count)]
        for connection in senders:  # so that the system gives each a wide window
            connection.sendall(bytes(MB // 5))
        answer(studio, "/healthz", {})
        server.suspend()
        for connection in senders:
            connection.setblocking(False)
            connection.send(bytes(MB))
        server.resume()
        assert select(senders, [], [], 30)[0][0].recv(12) == b"HTTP/1.1 503"
        assert server.io_counters().write_chars - before < 1.5 * limits.STRANGERS_BYTES


def test_an_address_past_its_rate_is_told_when_to_come_back(settings, monkeypatch):
    settings.ALLAUTH_TRUSTED_PROXY_COUNT = 1
    monkeypatch.setattr("studio.load.time.monotonic", lambda: now)
    load, now = Load(), 100.0

    def ask(forwarded):
        return load.against_head(Head(b"/", {b"X-Forwarded-For": [forwarded]}, "proxy"), 0)

    allowed = limits.REQUESTS_A_SECOND * WINDOW_S
    assert not any(ask(b"claimed-%d, 192.0.2.1" % number) for number in range(allowed))
    now += 2
    assert b"\r\nRetry-After: 3\r\n" in ask(b"192.0.2.1").answer(Head())
    assert not ask(b"192.0.2.2")
    now += 3
    assert not ask(b"192.0.2.1")


@pytest.mark.parametrize("full", ["requests", "bodies"])
def test_a_server_that_holds_all_it_may_asks_for_a_retry(full):
    load = Load()
    if full == "requests":
        load.under_way |= set(range(limits.REQUESTS_AT_ONCE))
    else:
        load.held = limits.HELD_BYTES
    assert load.against_head(Head(), 1).status == 503
    assert not load.against_head(Head(b"/healthz"), 0)


def test_a_body_that_a_view_decodes_counts_for_the_memory_that_this_takes():
    load, size = Load(), limits.BODY_BYTES
    room = Head(b"/mcp").room_to_decode(size)
    assert size + room == size * limits.DECODED_TIMES
    assert not load.against_decoding(room)
    load.held = limits.HELD_BYTES - room + 1
    assert load.against_decoding(room).status == 503
    assert not load.against_decoding(Head(b"/v1/traces").room_to_decode(size))


@pytest.mark.parametrize("path", ["/mcp", "/a2a/ops"])
def test_a_call_of_countless_values_does_not_reach_the_loop(studio, sender, path):
    def status(value, encoding="utf-8"):
        call = {"jsonrpc": "2.0", "id": "Ģ", "method": "none", "params": {"a": value}}
        body = json.dumps(call, ensure_ascii=False).encode(encoding)
        return answer(studio, path, sender.headers | {"Content-Length": len(body)}, body)[0]

    many = [0] * limits.CALL_VALUES
    assert status(many) == status(many, "utf-16") == 413
    assert status(f'"{many}') != 413


@pytest.mark.long
def test_the_rate_can_be_lowered_and_holds_before_authentication(own_studio):
    studio = own_studio(STUDIO_REQUEST_RATE="2").start()
    statuses = [answer(studio, "/v1/traces", {})[0] for _ in range(40)]
    assert statuses[:10] == [401] * 10
    assert 429 in statuses
