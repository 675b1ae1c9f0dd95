"""Keeps the claims of all the jobs that this process runs, with one thread and one query."""

import threading
import time

from django.db import Error, connections, transaction

from turns.jobs import queue
from turns.models import Job

LOOK_EVERY_S = 0.2
RENEW_EVERY_S = queue.LEASE_S / 4

_joining = threading.Lock()
_keeper: _Keeper | None = None


class Lease:
    """Renewed apart from its turn, so that a busy turn does not lose it."""

    def __init__(self, job: Job) -> None:
        global _keeper
        self.lost, self.job = False, job
        with _joining:
            self._keeper = _keeper = _keeper or _Keeper()
            _keeper.leases.add(self)

    def close(self) -> None:
        global _keeper
        with _joining:
            self._keeper.leases.remove(self)
            if self._keeper.leases:
                return
            _keeper = None
        self._keeper.stop()


def claims() -> list[str]:
    """Those of the jobs that are at work in this process."""
    with _joining:
        return [lease.job.claim for lease in _keeper.leases] if _keeper else []


class _Keeper:
    def __init__(self) -> None:
        self.leases: set[Lease] = set()
        self._over, self._renewed = threading.Event(), time.monotonic()
        self._thread = threading.Thread(target=self._keep, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._over.set()
        self._thread.join()

    def _keep(self) -> None:
        while not self._over.wait(LOOK_EVERY_S):
            with _joining:
                leases = list(self.leases)
            try:
                self._look(leases)
            except Error:  # the sink checks the claim before any write
                connections.close_all()
        connections.close_all()

    def _look(self, leases: list[Lease]) -> None:
        held = Job.objects.filter(
            id__among=[each.job.id for each in leases],
            claim__among=[each.job.claim for each in leases],
        )
        if time.monotonic() - self._renewed > RENEW_EVERY_S:
            with transaction.atomic():
                # One row that is being written must not hold up the renewal of all the others.
                free = list(held.select_for_update(skip_locked=True).values_list("id", flat=True))
                Job.objects.filter(id__among=free).update(due=queue.within(queue.LEASE_S))
            self._renewed = time.monotonic()
        claims = set(held.values_list("claim", flat=True))
        for lease in leases:
            lease.lost = lease.job.claim not in claims
