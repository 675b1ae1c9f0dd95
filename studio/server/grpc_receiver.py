"""OTLP/gRPC on the HTTP server's event loop, under the same request limits."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any
from urllib.parse import unquote

from channels.db import DatabaseSyncToAsync
from ninja.errors import HttpError
lazy import grpc
lazy from google.rpc.error_details_pb2 import RetryInfo
lazy from google.rpc.status_pb2 import Status

from studio import outages
from studio.load import Head, Load
from turns import precedence
from turns.api import otlp
from turns.api.auth import authorize_sender
from turns.formats.otlp import http as otlp_http
from turns.record import limits

READ_TIMEOUT_S = 60

_SIGNAL_BY_SERVICE = {
    "opentelemetry.proto.collector.trace.v1.TraceService": "traces",
    "opentelemetry.proto.collector.logs.v1.LogsService": "logs",
}
_RETRYABLE_STATUSES = (429, 503)

logger = logging.getLogger(__name__)


def format_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


class GrpcReceiver:
    """Call its methods on the event loop that owns `load`."""

    def __init__(self, load: Load) -> None:
        self._load = load
        # A message's size is unknown until it is in memory, so each read counts as the largest.
        self._read_slots = asyncio.Semaphore(limits.HELD_BYTES // limits.FILE_BODY_BYTES)
        self._executor = ThreadPoolExecutor(
            limits.FILE_BODIES_AT_ONCE + limits.SMALL_BODIES_AT_ONCE, "grpc-ingest"
        )

    async def start(self, host: str, port: int) -> None:
        """Listen on `host` and `port`. Raise RuntimeError if the address cannot be bound."""
        options = {
            "grpc.max_receive_message_length": limits.FILE_BODY_BYTES,
            "grpc.absolute_max_metadata_size": limits.HEAD_BYTES,
            "grpc.so_reuseport": 0,  # by default, two servers would share a port without an error
        }
        self._server = grpc.aio.server(options=list(options.items()))
        for service, signal in _SIGNAL_BY_SERVICE.items():
            # A unary call is the same on the wire, but would be read before it is authenticated.
            export: Any = grpc.stream_unary_rpc_method_handler(partial(self._export, signal))
            handler = grpc.method_handlers_generic_handler(service, {"Export": export})
            self._server.add_generic_rpc_handlers([handler])
        self._server.add_insecure_port(format_address(host, port))
        await self._server.start()

    async def stop(self, timeout_s: float) -> None:
        """Reject new calls as UNAVAILABLE, and wait up to `timeout_s` for those in progress."""
        await self._server.stop(timeout_s)

    async def _export(self, signal: str, _: Any, context: Any) -> Any:
        metadata = dict(context.invocation_metadata())
        head = _build_head(context.peer(), metadata)
        if rejection := self._load.against_head(head, 0) or self._load.against_body(head, 0):
            return await _abort(context, rejection.status, rejection.cause, rejection.retry_after)
        self._load.under_way.add(call := object())
        try:
            return await self._ingest(signal, metadata.get("authorization", ""), context)
        except HttpError as error:
            status, message = error.status_code, str(error)
        except Exception as error:
            if cause := outages.noted(error):
                status, message = 503, cause
            else:
                logger.exception("OTLP/gRPC export of %s failed", signal)
                status, message = 500, "the studio failed; its log names the cause"
        finally:
            self._load.under_way.discard(call)
        return await _abort(context, status, message, outages.RETRY_AFTER_S)

    async def _ingest(self, signal: str, authorization: str, context: Any) -> bytes:
        token = await DatabaseSyncToAsync(authorize_sender, thread_sensitive=False)(authorization)
        body = await self._read_message(context)
        ingest = DatabaseSyncToAsync(
            otlp.ingest_request, thread_sensitive=False, executor=self._executor
        )
        precedence.mark_as_write()
        self._load.held += len(body)
        try:
            response: bytes = await ingest(token, signal, otlp_http.PROTOBUF, lambda: body)
        finally:
            self._load.held -= len(body)
        return response

    async def _read_message(self, context: Any) -> bytes:
        try:
            async with asyncio.timeout(READ_TIMEOUT_S), self._read_slots:
                if rejection := self._load.against_body(Head(), 0):
                    raise HttpError(rejection.status, rejection.cause)
                message = await context.read()
        except TimeoutError:
            raise HttpError(503, f"the message did not arrive in {READ_TIMEOUT_S} s") from None
        if not isinstance(message, bytes):
            raise HttpError(400, "the call has no request message")
        return message


def _build_head(peer: str, metadata: dict[str, Any]) -> Head:
    """Build the `Head` that rate limits need. `peer` has the form `ipv4:127.0.0.1:54321`."""
    client_ip = unquote(peer).partition(":")[2].rpartition(":")[0].strip("[]")
    forwarded_for = metadata.get("x-forwarded-for", "").encode()
    return Head(headers={b"X-Forwarded-For": [forwarded_for]}, peer=client_ip)


async def _abort(context: Any, http_status: int, message: str, retry_after_s: int) -> Any:
    """End the call with the equivalent of `http_status`, and `RetryInfo` if it is retryable."""
    status = Status(code=otlp_http.get_rpc_code(http_status), message=message)
    trailers = []
    if http_status in _RETRYABLE_STATUSES:
        retry_info = RetryInfo(retry_delay={"seconds": retry_after_s})
        status.details.add().Pack(retry_info)
        # Python's exporter reads this key instead of the standard one.
        trailers.append(("google.rpc.retryinfo-bin", retry_info.SerializeToString()))
    trailers.append(("grpc-status-details-bin", status.SerializeToString()))
    code = next(code for code in grpc.StatusCode if code.value[0] == status.code)
    return await context.abort(code, message, tuple(trailers))
