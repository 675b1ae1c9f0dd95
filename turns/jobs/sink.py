"""The runner's way to the database. It holds a connection only while it reads or commits."""

import asyncio
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import msgspec
from django.db import Error, connections

from studio import outages, pools
from turns.formats.entries import masked_json
from turns.jobs import ledger, queue
from turns.live import hints
from turns.models import Job, ShelfItem
from turns.record.events import Reply, Result
from turns.runner.scribe import Batch
from turns.runner.values import as_json
from turns.store import seals
from turns.store.commits.maskers import masker_of

RETRY_FOR_S = 300  # after that the turn goes back to its last commit
RETRY_EVERY_S = 0.5


# A project takes one commit at a time, so its other jobs wait here, with no connection.
_committing: dict[int, threading.Lock] = defaultdict(threading.Lock)


class ClaimLost(Exception):
    """The turn was cancelled, or its lease ran out and it belongs to another worker."""


class JobSink:
    """One job's sink, and its project's shelf."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self._thread = ThreadPoolExecutor(1, "sink")
        self._streams = ThreadPoolExecutor(1, "stream")
        self._is_closed = False
        self._unshown: dict[str, str] = {}
        self._masker = self._submit(masker_of, job.project_id)

    async def record(self, batch: Batch) -> None:
        await asyncio.wrap_future(self._submit(self._store, batch))

    def stream(self, agent: str, text: str) -> None:
        """On a thread of its own, and only the newest text, so a slow Redis holds nothing up."""
        self._unshown[agent] = text
        self._streams.submit(self._show, agent)

    def _show(self, agent: str) -> None:
        if text := self._unshown.pop(agent, None):
            hints.stream_text(
                self.job.project_id, self.job.turn, agent, text, self._masker.result()
            )

    def read(self, name: str) -> list[Any]:
        items = ShelfItem.objects.filter(project=self.job.project_id, name=name).order_by("id")
        values = self._submit(lambda: list(items.values_list("value", flat=True))).result()
        return [msgspec.json.decode(value) for value in values]

    def add(self, name: str, value: Any) -> None:
        text = masked_json(as_json(value)).decode()
        self._submit(self._shelve, name, text).result()

    def close(self) -> None:
        self._is_closed = True
        self._streams.shutdown(wait=False, cancel_futures=True)
        self._thread.submit(connections.close_all)
        self._thread.shutdown()

    def _submit[T](self, work: Callable[..., T], *arguments: Any) -> Future[T]:
        done = self._thread.submit(work, *arguments)
        self._thread.submit(pools.give_back)
        return done

    def _store(self, batch: Batch) -> None:
        """Storing a batch twice changes nothing, so an outage is simply waited out."""
        deadline = time.monotonic() + RETRY_FOR_S
        while True:
            is_last = self._is_closed or queue.stopping.is_set() or time.monotonic() > deadline
            try:
                return self._commit(batch)
            except Error as error:
                if is_last or not outages.cause_of(error):
                    raise
                connections.close_all()
                time.sleep(RETRY_EVERY_S)

    def _commit(self, batch: Batch) -> None:
        got_further = any(isinstance(event, Reply | Result) for event in batch.events)
        changes = {"due": queue.within(queue.LEASE_S)} | ({"crashes": 0} if got_further else {})
        with self._claimed():
            ledger.store(self.job, batch, "runner", **changes)

    def _shelve(self, name: str, text: str) -> None:
        job = self.job
        with self._claimed():  # or a tool at work would bring back words that were just erased
            ShelfItem.objects.create(
                project_id=job.project_id, turn=job.turn, name=name, value=text
            )

    @contextmanager
    def _claimed(self) -> Iterator[None]:
        with _committing[self.job.project_id], seals.writing(self.job.project_id):
            if not queue.held(self.job).select_for_update().values_list("id"):
                raise ClaimLost
            yield
