"""Delivers records from a background thread. Only `flush` ever waits for the studio."""

import atexit
import multiprocessing.util
import os
import random
import threading
import time
from collections.abc import Callable, Hashable
from contextlib import suppress

from turn_studio_client import transport
from turn_studio_client.buffer import Buffer
from turn_studio_client.drops import REPORT_EVERY_S, Drops
from turn_studio_client.heartbeats import Heartbeats
from turn_studio_client.routes import Record, Route

DEFAULT_URL = "http://127.0.0.1:8000"
STREAMS_PATH = "/api/v1/streams"
LINGER_S = 0.02  # lets records that are made together leave together
STREAM_EVERY_S = 0.2
FIRST_BACKOFF_S = 0.1
MAX_BACKOFF_S = 5.0

_shared: dict[tuple[str, str], "Sender"] = {}


class Sender:
    """Lives as long as the process. `url` and `token` default to STUDIO_URL and STUDIO_TOKEN."""

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        buffer_bytes: int = 32 * 2**20,
        retry_for_s: float = 300.0,
        exit_wait_s: float = 3.0,
    ) -> None:
        self.url, self._token = _settings(url, token)
        self._buffer_bytes = buffer_bytes
        self._retry_for_s = retry_for_s
        self._exit_wait_s = exit_wait_s
        self.heartbeats = Heartbeats()
        self._reset()
        atexit.register(self._at_exit)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    @classmethod
    def shared(cls, url: str | None = None, token: str | None = None) -> "Sender":
        """The one sender of this process for a studio and token."""
        settings = _settings(url, token)
        return _shared.get(settings) or _shared.setdefault(settings, cls(*settings))

    def _reset(self) -> None:
        """A forked child has no thread, may inherit a held lock, and must not resend a backlog."""
        self.drops = Drops()
        self._buffer = Buffer(self._buffer_bytes)
        self._streams: dict[Hashable, Callable[[], bytes]] = {}
        self._streams_due = 0.0
        self._changed = threading.Condition()
        self._hurry = threading.Event()
        self._thread: threading.Thread | None = None

    def send(self, record: Record) -> None:
        with self._changed:
            lost = self._buffer.add(record)
            self._wake()
        self.drops.add(lost, "the buffer was full")

    def stream(self, key: Hashable, make_body: Callable[[], bytes]) -> None:
        """Offers transient text. It replaces any that waits under `key`, and is never retried."""
        with self._changed:
            self._streams[key] = make_body
            self._wake()

    def end_stream(self, key: Hashable) -> None:
        with self._changed:
            self._streams.pop(key, None)

    def flush(self, timeout_s: float = 3.0) -> bool:
        """Waits until no record is left to send, and says whether that happened in time."""
        self._hurry.set()
        with self._changed:
            emptied = self._changed.wait_for(lambda: not self._buffer, timeout_s)
        self.drops.report()
        return emptied

    def _at_exit(self) -> None:
        if not self.flush(self._exit_wait_s):
            self.drops.add(len(self._buffer), f"{self.url} had not taken them at exit")
            self.drops.report()

    def _wake(self) -> None:
        if self._thread is None:
            thread = threading.Thread(target=self._work, name="turn-studio-sender", daemon=True)
            try:
                thread.start()
            except RuntimeError:  # no thread can start now; the next record tries again
                return
            self._thread = thread
            if multiprocessing.parent_process():
                # multiprocessing may end a worker without running atexit.
                atexit.unregister(self._at_exit)
                multiprocessing.util.Finalize(None, self._at_exit, exitpriority=0)
        self._changed.notify_all()

    def _work(self) -> None:
        while True:
            timeout_s = min(REPORT_EVERY_S, self.heartbeats.get_delay_s())
            with self._changed:
                self._changed.wait_for(lambda: self._buffer or self._streams, timeout_s)
            time.sleep(LINGER_S)
            # Records go first, because streamed text needs its turn to be there.
            self._send_batch()
            self._send_streams()
            with suppress(Exception):  # an invalid URL or token is reported for the records
                self.heartbeats.send_if_due(self.url, self._token)
            self.drops.report_if_due()

    def _send_batch(self) -> None:
        with self._changed:
            batch = self._buffer.take()
        for route in dict.fromkeys(record.route for record in batch):
            records = [record for record in batch if record.route is route]
            try:
                self._deliver(route, records)
            except Exception as error:
                self.drops.add(len(records), f"could not be sent ({error})")
        if batch:
            self.heartbeats.schedule()
        with self._changed:
            self._buffer.release()
            self._changed.notify_all()

    def _deliver(self, route: Route, records: list[Record]) -> None:
        reply = self._post_with_retries(route, route.join(records))
        if reply.is_success:
            self.drops.add(route.count_refused(reply.body), "the studio refused them")
        elif reply.status in (400, 413) and len(records) > 1:
            # One bad or large record must not cost its neighbours.
            half = len(records) // 2
            self._deliver(route, records[:half])
            self._deliver(route, records[half:])
        else:
            self.drops.add(len(records), reply.summary)

    def _post_with_retries(self, route: Route, body: bytes) -> transport.Reply:
        deadline = time.monotonic() + self._retry_for_s
        backoff = FIRST_BACKOFF_S
        while True:
            self._hurry.clear()
            reply = transport.post(self.url + route.path, self._token, route.content_type, body)
            left = deadline - time.monotonic()
            if not reply.is_temporary or left <= 0:
                return reply
            # A flush cuts our own backoff short, but not a wait that the studio asked for.
            time.sleep(min(reply.retry_after, left))
            self._hurry.wait(max(0.0, backoff * random.uniform(0.5, 1.0) - reply.retry_after))
            backoff = min(backoff * 2, MAX_BACKOFF_S)

    def _send_streams(self) -> None:
        if not self._streams or time.monotonic() < self._streams_due:
            return
        with self._changed:
            streams, self._streams = self._streams, {}
        for make_body in streams.values():
            # The whole reply follows as a record, so nothing is lost here.
            with suppress(Exception):
                url = self.url + STREAMS_PATH
                if transport.post(url, self._token, "application/json", make_body()).is_temporary:
                    break
        self._streams_due = time.monotonic() + STREAM_EVERY_S


def _settings(url: str | None, token: str | None) -> tuple[str, str]:
    url = url or os.environ.get("STUDIO_URL") or DEFAULT_URL
    return url.strip().rstrip("/"), (token or os.environ.get("STUDIO_TOKEN", "")).strip()
