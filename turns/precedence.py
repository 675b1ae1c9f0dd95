"""Lets a server's readers go before its long writes.

Python runs one thread at a time. A reader hands over at every row that it fetches and every socket
that it writes to, and a busy writer then keeps the interpreter for a whole switch interval. So
beside a large ingest a page would take many times as long, unless the ingest stands back.
"""

import threading
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

SWITCH_INTERVAL_S = 0.00025  # each system call beside a commit waits this long; usually 0.005
SHORT_S = 0.03  # a write that needs no more of the processor than this never waits
LONGEST_WAIT_S = 0.1
WORK_PER_WAIT = 0.5  # so writers keep a third of the time, however much is read

Application = Callable[[Any, Any, Any], Awaitable[None]]


@dataclass(slots=True)
class _Readers:
    count: int = 0
    wait_until: float = 0  # as long as this, writers stand back
    since: float = 0  # and from this on, they do so again


@dataclass(slots=True)
class _Write:
    began: float | None = None  # on its thread's clock, which stops while it waits for others


_readers = _Readers()
_none_reads = threading.Event()
_write: ContextVar[_Write | None] = ContextVar("write", default=None)


def readers_first(application: Application) -> Application:
    """Around an ASGI application for HTTP. A GET reads until it begins to answer."""

    async def ordered(scope: Any, receive: Any, send: Any) -> None:
        if scope["method"] != "GET":
            mark_as_write()
            await application(scope, receive, send)
            return

        async def answer(message: Any) -> None:
            await send(message)
            if message["type"] == "http.response.body":
                read.close()

        with ExitStack() as read:
            read.enter_context(reading())
            await application(scope, receive, answer)

    return ordered


def mark_as_write() -> None:
    """Make `paced` loops in the current context yield to readers."""
    _write.set(_Write())


@contextmanager
def reading() -> Iterator[None]:
    """Use it on the server's loop."""
    _readers.count += 1
    _none_reads.clear()
    try:
        yield
    finally:
        _readers.count -= 1
        if not _readers.count:
            _none_reads.set()


def paced[T](pieces: Iterable[T]) -> Iterator[T]:
    """The pieces of a long write, with a chance for readers before each."""
    for piece in pieces:
        give_way()
        yield piece


def give_way() -> None:
    """Waits only in a request that writes, and only while something is being read."""
    if (write := _write.get()) is None:
        return
    if write.began is None:
        write.began = time.thread_time()
    if not _readers.count or time.thread_time() < write.began + SHORT_S:
        return
    if (now := time.monotonic()) < _readers.since:
        return
    if now > _readers.wait_until:  # or else another writer is waiting, and both go on together
        _readers.wait_until = now + LONGEST_WAIT_S
    until = _readers.wait_until
    _none_reads.wait(until - now)
    ended = time.monotonic()
    _readers.wait_until = 0
    _readers.since = ended + (ended - (until - LONGEST_WAIT_S)) * WORK_PER_WAIT
