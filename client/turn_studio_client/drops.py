"""Counts the records that never reached the studio, and logs them without flooding the log."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

REPORT_EVERY_S = 10.0

log = logging.getLogger("turn_studio_client")


class Drops:
    def __init__(self) -> None:
        self.total = 0
        self._unreported: Counter[str] = Counter()
        self._quiet_until = 0.0
        self._lock = threading.RLock()

    def add(self, count: int, reason: str) -> None:
        if not count:
            return
        with self._lock:
            self.total += count
            self._unreported[reason] += count
        self.report_if_due()

    @contextmanager
    def guard(self) -> Iterator[None]:
        """Turns a failure to make a record into a drop, so that it never reaches the agent."""
        try:
            yield
        except Exception as error:
            log.debug("Turn Studio could not make a record", exc_info=True)
            self.add(1, f"could not be encoded ({type(error).__name__})")

    def report_if_due(self) -> None:
        if time.monotonic() >= self._quiet_until:
            self.report()

    def report(self) -> None:
        with self._lock:
            unreported, self._unreported = self._unreported, Counter()
        if unreported:
            self._quiet_until = time.monotonic() + REPORT_EVERY_S
        for reason, count in unreported.items():
            log.warning("Turn Studio dropped %d record(s): %s", count, reason)
