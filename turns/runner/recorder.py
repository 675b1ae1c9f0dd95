"""Stores events while the turn goes on, so that a step never waits for a commit."""

import asyncio
from collections.abc import Coroutine, Iterable
from typing import Any, Protocol

from turns.runner.scribe import Batch, Scribe


class Sink(Protocol):
    async def record(self, batch: Batch) -> None:
        """Returns once the batch is safe. Whatever it raises ends the run, with no outcome."""

    def stream(self, agent: str, text: str) -> None:
        """A reply so far, for viewers only."""


class Recorder:
    """One task hands the batches to the sink, in order. Each holds all that has come meanwhile."""

    def __init__(self, scribe: Scribe, sink: Sink) -> None:
        self.scribe, self.sink = scribe, sink
        self._due, self._next_is_safe = asyncio.Event(), asyncio.Event()
        self._over = False
        scribe.on_event = self._due.set

    async def during[T](self, work: Coroutine[Any, Any, T]) -> T:
        """Returns, or raises as the work has, once all that it did is safe. So too if cancelled."""
        working = asyncio.create_task(work)

        def stop(_: object) -> None:
            self._over = True
            self._due.set()

        working.add_done_callback(stop)
        keeping_up = asyncio.create_task(self._keep_up())
        try:
            await asyncio.wait([keeping_up])
        finally:
            working.cancel()
            await asyncio.wait([working])
            await keeping_up
        if working.cancelled():
            raise RuntimeError("a policy, check or model cancelled the task that it ran in")
        return working.result()

    async def flush(self) -> None:
        """Returns once the working state, as it is now, is safe."""
        self._due.set()
        await self._next_is_safe.wait()

    async def _keep_up(self) -> None:
        last = False
        while not last:
            await self._due.wait()
            self._due.clear()
            last, safe, self._next_is_safe = self._over, self._next_is_safe, asyncio.Event()
            await self.sink.record(self.scribe.take())
            safe.set()


async def together[T](work: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Runs all at once. The first to raise cancels the rest, and its exception is passed on."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(each) for each in work]
    except ExceptionGroup as raised:
        raise raised.exceptions[0] from None
    return [task.result() for task in tasks]
