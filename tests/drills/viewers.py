"""Open sockets, which resume by cursor on any server, as a program's and a page's do."""

import json
import socket
import threading
import time
from contextlib import suppress

from websockets.exceptions import ConnectionClosed, InvalidMessage
from websockets.sync.client import connect

from tests.drills.callers import PAUSE_S
from tests.drills.rig import PATIENCE_S

RESUMABLE = (None, 1000, 4503)  # a lost connection has no code


class Viewer:
    """Keeps every frame that has a cursor. While `reading` is clear, it takes none."""

    def __init__(self, caller):
        self.caller, self.frames, self.connections = caller, [], 0
        self.reading, self.is_done = threading.Event(), False
        self.reading.set()

    @property
    def cursor(self):
        return int(self.frames[-1]["cursor"]) if self.frames else 0

    def follow(self):
        while not self.is_done:
            try:
                with suppress(OSError, InvalidMessage):  # the server is down
                    self._listen(self.caller.next_server())
            except ConnectionClosed as closed:
                assert (closed.rcvd and closed.rcvd.code) in RESUMABLE, closed
            time.sleep(PAUSE_S)

    def _listen(self, server):
        with socket.socket() as link:
            link.setsockopt(
                socket.SOL_SOCKET, socket.SO_RCVBUF, 2**16
            )  # so that a stall soon shows
            link.connect(("127.0.0.1", server.port))
            path, options = self._address(server)
            options |= {"sock": link, "open_timeout": PATIENCE_S, "ping_interval": None}
            url = f"ws://127.0.0.1:{server.port}{path}cursor={self.cursor}"
            with connect(url, compression=None, close_timeout=0.2, **options) as open:
                self.connections += 1
                while not self.is_done:
                    with suppress(TimeoutError):
                        if self.reading.wait(PAUSE_S):
                            self._take(json.loads(open.recv(PAUSE_S)))

    def _address(self, server):
        return "/ws/v1/events?", {"additional_headers": self.caller.bearer}

    def _take(self, frame):
        if "cursor" in frame:
            self.frames.append(frame)


class PageViewer(Viewer):
    def _address(self, server):
        options = {"additional_headers": self.caller.cookie, "origin": server.url}
        return f"/ws/pages?project={self.caller.project}&", options

    def has_heard_of(self, turn_ids):
        """A frame that names no turns makes a page draw everything anew."""
        touched = [frame["touched"] for frame in self.frames]
        return None in touched or set(turn_ids) <= {id for ids in touched for id in ids}
