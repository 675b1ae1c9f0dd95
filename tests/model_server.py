"""A scripted OpenAI-compatible server, on a thread and on loopback.

with ModelServer() as server:
    server.queue(Reply(calls=[("lookup", {"id": 7})]), Reply(status=503), "All is well.")
    chain = chain_from(server.environ(), None)
"""

import itertools
import json
import re
import select
import socket
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

USAGE = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}

_call_ids = itertools.count(1)


@dataclass(frozen=True)
class Reply:
    text: str | Sequence[str] = ""  # a word at a time, or in the pieces given
    calls: Sequence[tuple[str, dict | str]] = ()  # names and arguments; text is sent as it is
    reasoning: str = ""
    finish: str | None = "auto"  # stop or tool_calls; with None the stream just ends
    usage: Mapping | None = field(default_factory=USAGE.copy)
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    delay: float = 0  # seconds before the first byte
    gap: float = 0  # seconds between events
    drop_after: int | None = None  # events, after which the connection is cut
    events: Sequence[dict] | None = None  # in place of the above, for another provider's format
    body: str | None = None  # in place of a stream


@dataclass
class Received:
    path: str
    headers: Mapping[str, str]
    body: dict
    hung_up: threading.Event = field(default_factory=threading.Event)  # the client has closed


class ModelServer:
    """Answers from the queue, then with `otherwise`: a reply, or a function of the request body."""

    def __init__(self, otherwise: Reply | str | Callable[[dict], Reply | str] | None = None):
        self.otherwise = otherwise or Reply(status=400, body="No reply is queued.")
        self.requests: list[Received] = []
        self._replies = deque()
        self._arrived = threading.Condition()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.script = self
        self._http.connections = []
        self.origin = f"http://127.0.0.1:{self._http.server_port}"
        self.url = f"{self.origin}/v1"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()
        for connection in self._http.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def environ(self, **more):
        return {"AGENT_MODEL": "ollama:scripted", "OLLAMA_BASE_URL": self.url, **more}

    def queue(self, *replies: Reply | str):
        self._replies.extend(replies)

    def wait_for(self, count, timeout=15) -> Received:
        """The request with this number, counting from 1, once it has come."""
        with self._arrived:
            came = self._arrived.wait_for(lambda: len(self.requests) >= count, timeout)
        assert came, f"{len(self.requests)} of {count} requests came"
        return self.requests[count - 1]

    def _answer(self, received):
        with self._arrived:
            self.requests.append(received)
            reply = self._replies.popleft() if self._replies else self.otherwise
            self._arrived.notify_all()
        reply = reply(received.body) if callable(reply) else reply
        return Reply(reply) if isinstance(reply, str) else reply


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        self.server.connections.append(self.connection)
        self.close_connection = True
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        received = Received(self.path, self.headers, body)
        reply = self.server.script._answer(received)
        try:
            self._pause(reply.delay)
            if reply.status != 200 or reply.body is not None:
                self._send_whole(reply)
            else:
                self._send_stream(reply, body.get("model"))
            if reply.drop_after is None:
                self._pause(None)
        except OSError:
            received.hung_up.set()

    def _pause(self, seconds):
        if select.select([self.connection], [], [], seconds)[0]:
            raise ConnectionError("the client has closed")

    def _start(self, reply, headers):
        self.send_response(reply.status)
        for name, value in {"Connection": "close", **headers, **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def _send_whole(self, reply):
        error = {"error": {"message": f"Scripted status {reply.status}.", "code": reply.status}}
        body = (json.dumps(error) if reply.body is None else reply.body).encode()
        self._start(reply, {"Content-Type": "application/json", "Content-Length": len(body)})
        self.wfile.write(body)

    def _send_stream(self, reply, model):
        self._start(reply, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        for event in itertools.islice(_events(reply, model), reply.drop_after):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(event), event.encode()))
            self._pause(reply.gap)
        if reply.drop_after is None:
            self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass


def _events(reply, model):
    if reply.events is not None:
        for event in reply.events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            yield f"{name}data: {json.dumps(event)}\n\n"
        return

    def chunk(**fields):
        same = {"id": "scripted", "object": "chat.completion.chunk", "created": 1, "model": model}
        return f"data: {json.dumps(same | fields)}\n\n"

    for delta in _deltas(reply):
        yield chunk(choices=[{"index": 0, "delta": delta, "finish_reason": None}])
    if reply.finish is None:
        return
    usual = "tool_calls" if reply.calls else "stop"
    finish = usual if reply.finish == "auto" else reply.finish
    yield chunk(choices=[{"index": 0, "delta": {}, "finish_reason": finish}])
    if reply.usage:
        yield chunk(choices=[], usage=reply.usage)
    yield "data: [DONE]\n\n"


def _deltas(reply):
    yield {"role": "assistant"}
    if reply.reasoning:
        yield {"reasoning": reply.reasoning}
    pieces = re.findall(r"\S+\s*|\s+", reply.text) if isinstance(reply.text, str) else reply.text
    for piece in pieces:
        yield {"content": piece}
    for index, (name, arguments) in enumerate(reply.calls):
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        opening = {"index": index, "id": f"call_{next(_call_ids)}", "type": "function"}
        yield {"tool_calls": [opening | {"function": {"name": name, "arguments": text[:3]}}]}
        yield {"tool_calls": [{"index": index, "function": {"arguments": text[3:]}}]}
