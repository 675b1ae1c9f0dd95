"""What Daphne's websockets lack: backpressure, limits, and frames that are made once for many."""

import asyncio
from collections.abc import Callable
from typing import Any

from autobahn.websocket.types import ConnectionDeny
from daphne.ws_protocol import WebSocketFactory, WebSocketProtocol

from turns.live.frames import Frames
from turns.record import limits

TOO_MANY_MESSAGES = 4429


def install(factory: WebSocketFactory) -> None:
    factory.protocol = PacedSocket
    factory.setProtocolOptions(
        maxFramePayloadSize=limits.SOCKET_MESSAGE_BYTES,
        maxMessagePayloadSize=limits.SOCKET_MESSAGE_BYTES,
        failByDrop=False,  # so that a close code names the cause
    )


class PacedSocket(WebSocketProtocol):  # type: ignore[misc]
    """A `frames.Outlet`, which the application finds in its `websocket.connect` message."""

    is_stalled = False
    on_drained: Callable[[], None] = staticmethod(lambda: None)

    def connectionMade(self) -> None:
        super().connectionMade()
        self.transport.unregisterProducer()  # the HTTP channel that this socket began as
        self.transport.registerProducer(self, True)

    def onConnect(self, request: Any) -> Any:
        if self.factory.getConnectionCount() > limits.SOCKETS:
            cause = f"this server holds at most {limits.SOCKETS} sockets"
            raise ConnectionDeny(503, cause)  # type: ignore[no-untyped-call]
        return super().onConnect(request)

    def applicationCreateWorked(self, application_queue: asyncio.Queue[Any]) -> None:
        super().applicationCreateWorked(application_queue)
        application_queue.put_nowait(application_queue.get_nowait() | {"outlet": self})

    def onMessage(self, payload: bytes, is_binary: bool) -> None:
        if self.application_queue.qsize() < limits.SOCKET_MESSAGES_WAITING:
            super().onMessage(payload, is_binary)
        else:
            self.sendClose(TOO_MANY_MESSAGES, "too many messages at once")

    def onClose(self, was_clean: bool, code: int | None, reason: str | None) -> None:
        if self in self.factory.server_class.connections:  # not if it was refused before that
            super().onClose(was_clean, code, reason)

    def write(self, frames: Frames) -> None:
        if self.state == self.STATE_OPEN:
            if frames.wire is None:
                prepare = self.factory.prepareMessage
                frames.wire = b"".join(prepare(text).payloadHybi for text in frames.texts)
            self.transport.write(frames.wire)

    def pauseProducing(self) -> None:
        """Twisted calls it once 64 KB wait. Reading stops too, or each ping would add a pong."""
        self.is_stalled = True
        self.transport.pauseProducing()

    def resumeProducing(self) -> None:
        self.is_stalled = False
        self.transport.resumeProducing()
        self.on_drained()

    def stopProducing(self) -> None:
        self.is_stalled = True
