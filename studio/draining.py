"""Daphne, made to finish what it has begun before it stops. By itself it would drop it all."""

import asyncio
import signal
from typing import Any

from daphne.server import Server, twisted_loop
from daphne.ws_protocol import WebSocketProtocol
from django.conf import settings
from twisted.internet import reactor

from studio import handler, health, outages
from studio.server.grpc_receiver import GrpcReceiver

FINISH_WITHIN_S = 15
LOOK_EVERY_S = 0.02


class DrainingServer(Server):  # type: ignore[misc]
    """On SIGTERM it turns unready, serves on while load balancers notice, and then drains.

    SIGINT gives no notice, and a second signal cuts the drain short.
    """

    grpc_receiver: GrpcReceiver | None = None
    _draining: asyncio.Task[None] | None = None
    _in_flight: set[Any] | None = None  # once it takes no more

    def run(self) -> None:
        self.signal_handlers = False
        for number, notice in ((signal.SIGTERM, settings.DRAIN_S), (signal.SIGINT, 0)):
            twisted_loop.add_signal_handler(number, self._on_signal, notice)
        super().run()

    def create_application(self, protocol: Any, scope: dict[str, Any]) -> Any:
        """Daphne calls this once a body is whole, so an upload that began in time is not late."""
        scope[outages.IS_LATE] = self._in_flight is not None and protocol not in self._in_flight
        if scope["type"] != "http":
            return super().create_application(protocol, scope)
        scope[handler.BODY] = body = protocol.take_body()
        queue = super().create_application(protocol, scope)
        self.connections[protocol]["application_instance"].add_done_callback(lambda _: body.close())
        return queue

    def _on_signal(self, notice: float) -> None:
        if self._draining:
            self._draining.cancel()
            return
        health.stopping.set()
        self._draining = twisted_loop.create_task(self._drain(notice))
        self._draining.add_done_callback(lambda _: self.stop())

    async def _drain(self, notice: float) -> None:
        try:
            await asyncio.sleep(notice)
            await asyncio.gather(self._drain_http(), self._drain_grpc(FINISH_WITHIN_S))
        except asyncio.CancelledError:
            await self._drain_grpc(0)
            raise

    async def _drain_grpc(self, timeout_s: float) -> None:
        if self.grpc_receiver:
            await self.grpc_receiver.stop(timeout_s)

    async def _drain_http(self) -> None:
        sockets = {each for each in self.connections if isinstance(each, WebSocketProtocol)}
        self._in_flight = requests = set(self.connections) - sockets
        for socket in sockets:
            if socket.state == socket.STATE_OPEN:
                socket.serverClose(outages.TRY_AGAIN)
        deadline = twisted_loop.time() + FINISH_WITHIN_S
        while twisted_loop.time() < deadline and (
            any(map(self._is_open, requests)) or _has_unsent()
        ):
            await asyncio.sleep(LOOK_EVERY_S)
        await asyncio.sleep(LOOK_EVERY_S)  # for the sockets' last frames

    def _is_open(self, request: Any) -> bool:
        return request in self.connections and "disconnected" not in self.connections[request]


def _has_unsent() -> bool:
    """A finished answer may still be in Twisted's buffer. A stalled viewer is not waited for."""
    writers = reactor.getWriters()  # type: ignore[misc]
    return any(not isinstance(each.protocol, WebSocketProtocol) for each in writers)
