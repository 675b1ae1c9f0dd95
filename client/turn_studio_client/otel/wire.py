"""Spans as OTLP protobuf."""

from collections.abc import Mapping, Sequence
from typing import Any

from google.protobuf.message import DecodeError
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.trace import Status

from turn_studio_client.routes import Record, Route


def _join(records: Sequence[Record]) -> bytes:
    """Protobuf reads messages laid end to end as one, with their repeated fields joined."""
    return b"".join(record.body for record in records)


def _count_refused(reply: bytes) -> int:
    try:
        return ExportTraceServiceResponse.FromString(reply).partial_success.rejected_spans
    except DecodeError:
        return 0


TRACES = Route("/v1/traces", "application/x-protobuf", _join, _count_refused)


def span_record(span: ReadableSpan, end_time: int | None) -> Record:
    """The span as it is now. With no `end_time` it reads as still open."""
    description = _encodable(span.status.description)
    copy = ReadableSpan(
        name=_encodable(span.name),
        context=span.context,
        parent=span.parent,
        resource=span.resource,
        attributes=_encodable(span.attributes),
        events=[
            Event(_encodable(event.name), _encodable(event.attributes), event.timestamp)
            for event in span.events
        ],
        links=span.links,
        kind=span.kind,
        status=Status(span.status.status_code, description),
        start_time=span.start_time,
        end_time=end_time,
        instrumentation_scope=span.instrumentation_scope,
    )
    request = encode_spans([copy])
    encoded = request.resource_spans[0].scope_spans[0].spans[0]
    encoded.dropped_attributes_count = span.dropped_attributes
    encoded.dropped_events_count = span.dropped_events
    encoded.dropped_links_count = span.dropped_links
    return Record(TRACES, request.SerializeToString())


def _encodable(value: Any) -> Any:
    """Protobuf takes neither half a surrogate pair nor an integer past 64 bits."""
    if isinstance(value, str):
        if value.isascii():
            return value
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        return str(value)
    if isinstance(value, Mapping):
        # `get`, because another thread may evict an attribute of an open span meanwhile.
        return {_encodable(key): _encodable(value.get(key)) for key in list(value)}
    if isinstance(value, list | tuple):
        return [_encodable(item) for item in value]
    return value
