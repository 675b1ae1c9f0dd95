"""Every way to send something to a studio, and some ways to read, to try during an outage."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from tests.drills.callers import JSON, Caller, as_session, as_trace, new_ticket
from tests.drills.rig import PATIENCE_S
from tests.traces import START

CSRF = "c" * 32
MOST_TRIES = 500


def traces(caller, text):
    return "POST", "/v1/traces", {"content": as_trace(text), "headers": JSON}


def traces_that_are_spooled_to_disk(caller, text):
    return "POST", "/v1/traces", {"content": as_trace(text) + b" " * 3 * 2**20, "headers": JSON}


def logs(caller, text):
    record = {"traceId": "ab" * 16, "spanId": "cd" * 8, "eventName": "gen_ai.user.message"}
    record |= {"timeUnixNano": str(START), "body": {"stringValue": text}}
    body = {"resourceLogs": [{"scopeLogs": [{"logRecords": [record]}]}]}
    return "POST", "/v1/logs", {"json": body}


def records(caller, text):
    return "POST", "/api/v1/records", {"content": as_session(text)}


def upload(caller, text):
    headers = {"Cookie": f"{caller.cookie['Cookie']}; csrftoken={CSRF}", "X-CSRFToken": CSRF}
    options = {"files": {"files": as_session(text)}, "headers": headers}
    return "POST", f"/projects/{caller.project}/import", options


def start(caller, text):
    return "POST", "/api/v1/turns", {"json": {"agent": "clerk", "message": text}}


def a2a(caller, text):
    message = {"messageId": new_ticket("id"), "role": "ROLE_USER", "parts": [{"text": text}]}
    params = {"message": message, "configuration": {"returnImmediately": True}}
    body = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": params}
    return "POST", "/a2a/clerk", {"json": body, "headers": {"A2A-Version": "1.0"}}


def streams(caller, text):
    return "POST", "/api/v1/streams", {"json": {"invocationId": "any", "text": text}}


def mcp(caller, text):
    return "POST", "/mcp", {"json": {"jsonrpc": "2.0", "id": 1, "method": "ping"}}


def listing(caller, text):
    return "GET", "/api/v1/turns", {}


def page(caller, text):
    return "GET", "/", {}


WRITING = [traces, traces_that_are_spooled_to_disk, logs, records, upload, start, a2a]
READING = [streams, mcp, listing, page]


def are_told_to_retry(rig, routes, cause):
    """A full store may have room left in its files, so each route is used until it refuses."""
    caller = Caller(rig, **rig.spare_account)

    def use(route):
        for _ in range(MOST_TRIES):
            method, path, options = route(caller, " ".join(new_ticket("x") for _ in range(1000)))
            answer = caller.once(caller.next_server(), method, path, **options)
            if not answer.is_success:
                break
        told = answer.status_code, answer.headers.get("Retry-After"), cause in answer.text
        assert told == (503, "2", True), (route.__name__, answer.text[:300])

    with caller.http, ThreadPoolExecutor(len(routes)) as threads:
        list(threads.map(use, routes))


def socket_is_told_to_resume(caller):
    url = f"ws://127.0.0.1:{caller.next_server().port}/ws/v1/events"
    options = {"additional_headers": caller.bearer, "proxy": None, "open_timeout": PATIENCE_S}
    with connect(url, **options) as socket, pytest.raises(ConnectionClosed, match="4503"):
        socket.recv(PATIENCE_S)
