"""The bodies of OTLP/HTTP requests and of their answers."""

import io
from collections.abc import Iterator
from itertools import islice

import msgspec
lazy from google.rpc.status_pb2 import Status
lazy from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as service

from turns.formats.documents import documents
from turns.formats.entries import Draft, Refusal, Unreadable
from turns.formats.otlp import json_spans, protobuf
from turns.formats.packing import until_too_many_refused
from turns.formats.shapes import fields

JSON, PROTOBUF = "application/json", "application/x-protobuf"

_FORMATS = {"traces": protobuf.TRACES, "logs": protobuf.LOGS}
_REJECTED = {"traces": "rejectedSpans", "logs": "rejectedLogRecords"}
_RPC_CODES = {401: 16, 403: 7, 404: 5, 405: 12, 413: 8, 429: 8, 500: 13, 503: 14}
_INVALID_ARGUMENT = 3


def split(media_type: str, signal: str, body: bytes) -> Iterator[Draft | Refusal]:
    """Raises Unreadable for a body that cannot be decoded. A refusal is for one span or record."""
    return until_too_many_refused(_split(media_type, signal, body))


def _split(media_type: str, signal: str, body: bytes) -> Iterator[Draft | Refusal]:
    if media_type == PROTOBUF or not body:
        yield from protobuf.split(_FORMATS[signal], body)
        return
    found = list(islice(documents(io.BufferedReader(io.BytesIO(body))), 2))
    if refusal := next((each for each in found if isinstance(each, Refusal)), None):
        raise Unreadable(": ".join(filter(None, (refusal.place, refusal.cause))))
    request = found[0].value if len(found) == 1 and not isinstance(found[0], Refusal) else None
    if not isinstance(request, dict):
        raise Unreadable("an OTLP request is one JSON object")
    splitter = json_spans.SpanSplitter()
    yield from splitter.add_records("", json_spans.otlp_records(fields(request)))
    yield from splitter.finish()


def success(media_type: str, signal: str, rejected: int, causes: str) -> bytes:
    if media_type == JSON:
        partial = {"partialSuccess": {_REJECTED[signal]: str(rejected), "errorMessage": causes}}
        return msgspec.json.encode(partial if rejected else {})
    if not rejected:
        return b""
    # Both signals' answers have the same fields under the same numbers.
    partial_success = service.ExportTracePartialSuccess(
        rejected_spans=rejected, error_message=causes
    )
    return service.ExportTraceServiceResponse(partial_success=partial_success).SerializeToString()


def get_rpc_code(http_status: int) -> int:
    """Return the `google.rpc.Code` that corresponds to the error status `http_status`."""
    return _RPC_CODES.get(http_status, _INVALID_ARGUMENT)


def failure(media_type: str, http_status: int, cause: str) -> bytes:
    """A google.rpc.Status."""
    code = get_rpc_code(http_status)
    if media_type == JSON:
        return msgspec.json.encode({"code": code, "message": cause})
    return bytes(Status(code=code, message=cause).SerializeToString())
