"""Holds each request to the limits while it arrives.

Daphne takes in a whole body before any view runs, so only the connection itself can refuse one
quickly, and in bounded memory and disk.
"""

import asyncio
import io
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import IO, Any

from daphne.http_protocol import WebRequest
from twisted.internet.abstract import FileDescriptor
from twisted.web.http import HTTPChannel

from studio import outages
from studio.load import Head, Load, Refusal, is_known
from turns.record import limits

LINGER_S = 10
# After each read the loop waits for the interpreter, so beside a commit a body's time is its reads.
LONG_READ_BYTES = 2**20
LONG_READS = 8  # connections at once, since each may pass a limit by one read


def install(factory: Any, load: Load) -> None:
    tempfile.gettempdir()  # now, since on a full disk the search for one ends in another error
    factory.protocol = partial(_Connection, load)


class _Request(WebRequest):  # type: ignore[misc]
    content: Any

    def __init__(self, channel: _Connection, queued: int) -> None:
        # Twisted would parse each form, for nobody, on the thread that serves all connections.
        super().__init__(channel, parsePOSTFormSubmission=False)

    def handleContentChunk(self, data: bytes) -> None:
        with self.channel.refusing_in_outages():
            if self.channel.takes(len(data)):
                super().handleContentChunk(data)
                self.content.flush()  # so that a full disk shows here

    def take_body(self) -> IO[bytes]:
        """The caller closes it. Daphne gets an empty one, as it would queue it all in memory."""
        body: IO[bytes] = self.content
        self.content = io.BytesIO()
        return body


class _Connection(HTTPChannel):
    """One request at a time passes through it: its head, its body, and its answer."""

    MAX_LENGTH = totalHeadersSize = limits.HEAD_BYTES
    transport: Any
    requestFactory: Any
    _path: Any  # of the request line, with its query

    def __init__(self, load: Load) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.load, self.refused = load, False
        self.head = Head()
        self.held = 0
        self.asking: asyncio.Task[None] | None = None

    def connectionMade(self) -> None:
        super().connectionMade()  # type: ignore[no-untyped-call]
        self.requestFactory = _Request

    def dataReceived(self, data: bytes) -> None:
        if not self.refused:
            super().dataReceived(data)  # type: ignore[no-untyped-call]

    def lineReceived(self, line: bytes) -> None:
        if self._receivedHeaderSize + len(line) > self.totalHeadersSize:
            self.lineLengthExceeded(line)
        elif not self.refused:
            super().lineReceived(line)  # type: ignore[no-untyped-call]

    def lineLengthExceeded(self, line: bytes) -> None:
        cause = f"the address and headers are over {limits.HEAD_BYTES // 2**10} KB"
        self._refuse(Refusal(431, cause))

    def allHeadersReceived(self) -> None:
        headers = dict(self.requests[-1].requestHeaders.getAllRawHeaders())
        self.head = Head(self._path, headers, self.transport.getPeer().host)
        if refusal := self.load.against_head(self.head, self.length or 0):
            self._refuse(refusal)
            return
        if (self.length or 0) > LONG_READ_BYTES // 4 and len(self.load.long_reads) < LONG_READS:
            self.load.long_reads.add(self)
            self.transport.bufferSize = LONG_READ_BYTES
        with self.refusing_in_outages():
            super().allHeadersReceived()  # type: ignore[no-untyped-call]
            self._ask_who_sends(self.length or 0)

    @contextmanager
    def refusing_in_outages(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not (cause := outages.noted(error)):
                raise
            self._refuse(Refusal(503, cause))

    def takes(self, size: int) -> bool:
        """Whether this much more of the body may be kept."""
        if refusal := self.load.against_body(self.head, self.held + size):
            self._refuse(refusal)
        if self.refused:
            return False
        self._hold(size)
        self._ask_who_sends(self.held)
        return True

    def allContentReceived(self) -> None:
        self._end_long_reads()
        if refusal := self.load.against_decoding(room := self.head.room_to_decode(self.held)):
            self._refuse(refusal)
        if self.refused:
            return
        self._hold(room)
        request = self.requests[-1]
        self.load.under_way.add(self)
        super().allContentReceived()  # type: ignore[no-untyped-call]
        if request.transport is None:  # Daphne has given the connection to a socket
            self._release()

    def requestDone(self, request: _Request) -> None:
        self._release()
        super().requestDone(request)  # type: ignore[no-untyped-call]

    def connectionLost(self, reason: Any = None) -> None:
        self._release()
        super().connectionLost(reason)  # type: ignore[no-untyped-call]

    def _ask_who_sends(self, size: int) -> None:
        """Reads no further until the sender proves known, if the body is more than anyone's due."""
        if not self.asking and (refusal := self.load.against_strangers(size)):
            self.transport.pauseProducing()
            self.asking = asyncio.create_task(self._resume_if_known(refusal))

    async def _resume_if_known(self, refusal: Refusal) -> None:
        try:
            with self.refusing_in_outages():
                if not await is_known(self.head):
                    self._refuse(refusal)
        finally:
            self.transport.resumeProducing()

    def _refuse(self, refusal: Refusal) -> None:
        """Answers, then discards what still comes: many clients read only after they send."""
        if self.refused or self in self.load.under_way:
            return
        self.refused = True
        self.transport.write(refusal.answer(self.head))
        self._give_back()
        if self.requests and self.requests[-1].content:
            with suppress(OSError):  # closing flushes, on a disk that may be full
                self.requests[-1].content.close()
        self.setTimeout(LINGER_S)  # type: ignore[no-untyped-call]

    def _release(self) -> None:
        self._give_back()
        self.load.under_way.discard(self)
        if self.asking:
            self.asking.cancel()
            self.transport.resumeProducing()
        self.head, self.asking = Head(), None

    def _hold(self, size: int) -> None:
        self.held += size
        self.load.held += size

    def _end_long_reads(self) -> None:
        if self in self.load.long_reads:
            self.load.long_reads.remove(self)
            self.transport.bufferSize = FileDescriptor.bufferSize  # it also bounds unsent bytes

    def _give_back(self) -> None:
        self._end_long_reads()
        self.load.held -= self.held
        self.held = 0
