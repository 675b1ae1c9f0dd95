"""Tell the studio which turns are still open, so that it does not time them out."""

import json
import math
import time
import weakref
from collections.abc import Callable, Iterable

from turn_studio_client import transport

PATH = "/api/v1/heartbeats"
INITIAL_INTERVAL_S = 0.5  # until a response gives the studio's own
MIN_INTERVAL_S = 0.1
MAX_INTERVAL_S = 60.0
MAX_RETRY_INTERVAL_S = 5.0
IDS_PER_REQUEST = 1000

IdSource = Callable[[], Iterable[str]]


class Heartbeats:
    """Only the sender's thread calls `send_if_due`."""

    def __init__(self) -> None:
        self._sources: list[weakref.WeakMethod[IdSource]] = []
        self._interval_s = INITIAL_INTERVAL_S
        self._due = math.inf

    def add_source(self, get_open_ids: IdSource) -> None:
        """Register a bound method that returns the ids of open traces or invocations."""
        self._sources.append(weakref.WeakMethod(get_open_ids, self._sources.remove))

    def schedule(self) -> None:
        """Start the timer unless it is running. Call this after sending records."""
        self._due = min(self._due, time.monotonic() + self._interval_s)

    def get_delay_s(self) -> float:
        """Return the time until the next heartbeat, which is infinite if none is scheduled."""
        return max(self._due - time.monotonic(), 0.0)

    def send_if_due(self, url: str, token: str) -> None:
        """Send the open ids. The timer stops if there are none, or if this raises."""
        if self.get_delay_s():
            return
        self._due = math.inf
        sources = [source for reference in self._sources.copy() if (source := reference())]
        ids = list({id for source in sources for id in source()})
        for start in range(0, len(ids), IDS_PER_REQUEST):
            body = json.dumps({"ids": ids[start : start + IDS_PER_REQUEST]}).encode()
            reply = transport.post(url + PATH, token, "application/json", body)
            if reply.is_temporary:
                delay_s = max(min(self._interval_s, MAX_RETRY_INTERVAL_S), reply.retry_after)
                self._due = time.monotonic() + delay_s
                return
            self._interval_s = _parse_interval_s(reply.body)
        if ids:
            self.schedule()


def _parse_interval_s(body: bytes) -> float:
    try:
        interval_s = float(json.loads(body)["interval_s"])
    except (ValueError, LookupError, TypeError):
        return MAX_INTERVAL_S
    return min(MAX_INTERVAL_S, max(MIN_INTERVAL_S, interval_s))
