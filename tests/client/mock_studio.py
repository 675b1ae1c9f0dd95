"""A server that keeps what it is sent, and answers as a test tells it to."""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Answer:
    status: int | None = 200  # None hangs up
    headers: dict = field(default_factory=dict)
    body: bytes = b""


@dataclass
class Request:
    path: str
    headers: dict
    body: bytes
    time: float
    status: int | None = None


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        mock = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        request = Request(self.path, dict(self.headers), body, time.monotonic())
        answer = mock.answers.pop(0) if mock.answers else mock.decide(request)
        request.status = answer.status
        mock.requests.append(request)
        mock.answering.wait()
        if answer.status is None:
            return
        with suppress(ConnectionError):  # the client may have exited
            self.send_response(answer.status)
            for name, value in answer.headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer.body)

    def log_message(self, *arguments):
        """Keeps the access log out of the test's output."""


class MockStudio(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.answers = [], []
        self.decide = lambda request: Answer()
        self.answering = threading.Event()
        self.answering.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.answering.set()
        self.shutdown()
        self.server_close()

    def taken(self, path):
        return [r.body for r in self.requests if r.status == 200 and r.path.startswith(path)]

    def sessions(self):
        lines = b"".join(self.taken("/api/v1/records?live=true")).splitlines()
        return [json.loads(line) for line in lines]

    def events(self):
        """In the order of their timestamps, which is how the studio reads them."""
        events = [event for session in self.sessions() for event in session["events"]]
        return sorted(events, key=lambda event: event["timestamp"])
