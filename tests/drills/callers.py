"""Calls a rig as a careful program does through a load balancer: in turn, and again if told to."""

import itertools
import json
import secrets
import threading
import time
from contextlib import suppress

import httpx

from tests.drills.rig import PATIENCE_S
from tests.records import session
from tests.traces import Trace

PAUSE_S = 0.15
JSON = {"Content-Type": "application/json"}


class Abandoned(Exception):
    """The drill has failed, so nothing is tried again."""


class Caller:
    def __init__(self, rig, project, token, cookie):
        self.rig, self.project = rig, project
        self.bearer, self.cookie = {"Authorization": f"Bearer {token}"}, {"Cookie": cookie}
        self.http = httpx.Client(trust_env=False, verify=False, timeout=PATIENCE_S)
        self.abandoned, self.refusals, self._turn = threading.Event(), 0, itertools.count()

    def next_server(self):
        if self.abandoned.is_set():
            raise Abandoned
        return self.rig.servers[next(self._turn) % len(self.rig.servers)]

    def once(self, server, method, path, headers=None, **options):
        headers = self.bearer | self.cookie | (headers or {})
        return self.http.request(method, server.url + path, headers=headers, **options)

    def request(self, method, path, accepted=(200,), **options):
        """Any answer but an accepted one, or 503 with Retry-After, fails the drill."""
        while True:
            with suppress(httpx.NetworkError, httpx.RemoteProtocolError):
                answer = self.once(self.next_server(), method, path, **options)
                if answer.status_code in accepted:
                    return answer
                told = answer.status_code, "Retry-After" in answer.headers
                assert told == (503, True), f"{method} {path}: {told} {answer.text[:300]}"
                self.refusals += 1
            time.sleep(PAUSE_S)

    def get(self, path, **query):
        return self.request("GET", f"/api/v1/{path}", params=query).json()

    def turns(self):
        page = {"next": ""}
        while page["next"] is not None:
            page = self.get(
                "turns", limit=100, **({"cursor": page["next"]} if page["next"] else {})
            )
            yield from page["items"]


def new_ticket(kind):
    return f"{kind}-{secrets.token_hex(6)}"


def as_session(ticket, calls=1):
    """A finished turn with the ticket as its input, as an ADK session."""
    made = session().asks(ticket)
    for number in range(calls):
        made.uses(("probe", {"number": number})).gets({"found": "words " * 40})
    return json.dumps(made.replies("Done.").document()).encode()


def as_trace(ticket):
    """Likewise with one call, as an OTLP request."""
    trace = Trace()
    asked = json.dumps([{"role": "user", "parts": [{"type": "text", "content": ticket}]}])
    with trace.agent("sender") as agent:
        (id,) = trace.model(agent, calls=["probe"], attributes={"gen_ai.input.messages": asked})
        with trace.tool(agent, "probe", id):
            pass
        trace.model(agent, "Done.", attributes={"gen_ai.input.messages": asked})
    request = {"resourceSpans": [{"scopeSpans": [{"spans": trace.spans}]}]}
    return json.dumps(request).encode()
