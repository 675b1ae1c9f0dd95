"""Agents that a studio can call, each on a thread and on loopback."""

import json
import socket
import threading
from collections import deque
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import uvicorn

from tests.services import eventually


@contextmanager
def served(make_app):
    """Serves the application that is made for a port, and gives its URL."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        server = uvicorn.Server(uvicorn.Config(make_app(port), log_config=None))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        eventually(lambda: server.started)
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            server.should_exit = True
            thread.join(5)


def task(state="working", **more):
    return {"kind": "task", "id": "t1", "contextId": "c1", "status": {"state": state}, **more}


def said(text, id="m1"):
    parts = [{"kind": "text", "text": text}]
    return {"kind": "message", "messageId": id, "role": "agent", "parts": parts}


def status(state, message=None, **more):
    told = {"state": state} | ({"message": message} if message else {})
    ids = {"taskId": "t1", "contextId": "c1"}
    return {"kind": "status-update", **ids, "status": told, "final": False, **more}


def chunk(text, append=False):
    artifact = {"artifactId": "a1", "parts": [{"kind": "text", "text": text}]}
    ids = {"taskId": "t1", "contextId": "c1"}
    return {"kind": "artifact-update", **ids, "artifact": artifact, "append": append}


class Scripted:
    """An A2A 0.3 agent that gives the answers in its queue, and otherwise a task at work.

    An answer is a result, an HTTP status, bytes, or a list that is streamed: results, and
    functions to call on the way.
    """

    def __init__(self):
        self.answers, self.calls, self.tokens = deque(), [], []
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.script = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        self.card = {"name": "shop", "url": f"{self.url}/rpc", "capabilities": {"streaming": True}}
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def queue(self, *answers):
        self.answers.extend(answers)

    @property
    def methods(self):
        return [call["method"] for call in self.calls]

    def close(self):
        self._http.shutdown()
        self._http.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        script = self.server.script
        script.tokens.append(self.headers["Authorization"])
        self._answer(script.card, lambda card: card)

    def do_POST(self):
        script = self.server.script
        call = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        script.tokens.append(self.headers["Authorization"])
        script.calls.append(call)
        answer = script.answers.popleft() if script.answers else task()
        if call["method"] == "tasks/cancel":
            answer = task("canceled")
        self._answer(answer, lambda result: {"jsonrpc": "2.0", "id": call["id"], "result": result})

    def _answer(self, answer, wrapped):
        self.send_response(answer if isinstance(answer, int) else 200)
        self.send_header("Location", f"{self.server.script.url}/moved.json")
        kind = "text/event-stream" if isinstance(answer, list) else "application/json"
        self.send_header("Content-Type", kind)
        self.end_headers()
        with suppress(OSError):
            if isinstance(answer, bytes | dict):
                is_raw = isinstance(answer, bytes)
                self.wfile.write(answer if is_raw else json.dumps(wrapped(answer)).encode())
            for each in answer if isinstance(answer, list) else ():
                if callable(each):
                    each()
                else:
                    self.wfile.write(f"data: {json.dumps(wrapped(each))}\n\n".encode())

    def log_message(self, *_):
        pass
