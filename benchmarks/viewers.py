"""Many viewers on one thread. They parse little, since they share the server's cores."""

import json
import re
import selectors
import socket
import time
from collections.abc import Iterator

from websockets.frames import Frame, Opcode

PAUSE_S = 0.15  # as in static/js/live.js
MARK = re.compile(rb"mark-(\d+)-")
_CURSOR = re.compile(rb'data-cursor=\\"(\d+)')


class Viewer:
    """A websocket client with no more to it than a benchmark needs."""

    def __init__(self, port: int, path: str, headers: dict[str, str]) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        headers = headers | {
            "Host": f"127.0.0.1:{port}",
            "Upgrade": "websocket",
            "Connection": "Upgrade",
            "Sec-WebSocket-Key": "A" * 22 + "==",
            "Sec-WebSocket-Version": "13",
        }
        lines = [f"GET {path} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
        self.socket.sendall("\r\n".join([*lines, "", ""]).encode())
        head, _, self.unread = self.socket.recv(4096).partition(b"\r\n\r\n")
        assert head.startswith(b"HTTP/1.1 101"), head
        self.seen: dict[str, float] = {}  # when each change first showed

    def take(self, data: bytes, now: float) -> None:
        raise NotImplementedError

    def act(self, now: float) -> None:
        """Called every few milliseconds."""

    def had(self) -> int:
        return len(self.seen)


class EventViewer(Viewer):
    """Notes when each mark comes, and cuts the stream into no frames."""

    def take(self, data: bytes, now: float) -> None:
        data = self.unread + data
        for number in MARK.findall(data):
            self.seen.setdefault(number.decode(), now)
        self.unread = data[-20:]


class PageViewer(Viewer):
    """Does what a browser does with the list of turns open."""

    def __init__(self, port: int, project: str, cookie: str) -> None:
        headers = {"Cookie": cookie, "Origin": f"http://127.0.0.1:{port}"}
        super().__init__(port, f"/ws/pages?project={project}", headers)
        self.drawn: dict[str, float] = {}  # when each turn's change was in a list that it held
        self._undrawn: dict[str, int] = {}
        self._cursor = 0
        self._held, self._asked, self._rests_until = 0, 0.0, 0.0
        ask = {"part": "turn-list", "address": f"/?project={project}", "zone": "UTC"}
        self._ask = Frame(Opcode.TEXT, json.dumps(ask).encode()).serialize(mask=True)

    def take(self, data: bytes, now: float) -> None:
        self.unread += data
        for text in self._messages():
            if text.startswith(b'{"part"'):
                self._take_list(text, now)
                continue
            frame = json.loads(text)
            self._cursor = int(frame["cursor"])
            for id in frame["touched"]:
                if id not in self.seen:
                    self.seen[id], self._undrawn[id] = now, self._cursor
        for turn in [turn for turn, seal in self._undrawn.items() if seal <= self._held]:
            self.drawn[turn] = now
            del self._undrawn[turn]
        self.act(now)

    def act(self, now: float) -> None:
        if self._held < self._cursor and not self._asked and now >= self._rests_until:
            self._asked = now
            self.socket.sendall(self._ask)

    def had(self) -> int:
        return len(self.drawn) // 2  # each change touches a new turn and a new thread

    def _take_list(self, text: bytes, now: float) -> None:
        cursor = _CURSOR.search(text)
        assert cursor, "the list was not shared"
        self._rests_until = now + max(PAUSE_S, now - self._asked)
        self._held, self._asked = int(cursor[1]), 0

    def _messages(self) -> Iterator[bytes]:
        while len(data := self.unread) >= 2:
            start = 2 + {126: 2, 127: 8}.get(data[1], 0)
            end = start + (int.from_bytes(data[2:start]) if start > 2 else data[1])
            if len(data) < end:
                return
            self.unread = data[end:]
            if data[0] & 0xF == Opcode.TEXT:
                yield data[start:end]


def watch(viewers: list[Viewer], changes: int) -> None:
    """Until each has had so many changes. They answer no ping, so they have 50 s."""
    due = 0.0
    with selectors.DefaultSelector() as selector:
        for viewer in viewers:
            selector.register(viewer.socket, selectors.EVENT_READ, viewer)
        while any(viewer.had() < changes for viewer in viewers):
            for key, _ in selector.select(0.01):
                data = key.data.socket.recv(2**18)
                assert data, "the server closed a socket"
                key.data.take(data, time.perf_counter())
            if (now := time.perf_counter()) > due:
                due = now + 0.01
                for viewer in viewers:
                    viewer.act(now)
    for viewer in viewers:
        viewer.socket.close()
