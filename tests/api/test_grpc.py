"""OTLP/gRPC against a live server."""

import queue
import signal
import sqlite3
from contextlib import closing

import grpc
import pytest
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.grpc._log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as traces
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import SimpleLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from tests.client.watching import only_turn
from tests.records import fixture
from tests.services import eventually, free_port, listens
from turns.record import limits

EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
REQUEST = fixture("otlp/pydantic-tool-then-answer/01.otlp.pb")
NO_PROXY = (("grpc.enable_http_proxy", 0),)


def open_channel(studio):
    return grpc.insecure_channel(f"127.0.0.1:{studio.grpc_port}", NO_PROXY)


def get_metadata(sender):
    return (("authorization", sender.headers["Authorization"]),)


def export(sender, body, metadata=None, **options):
    with open_channel(sender.studio) as channel:
        metadata = get_metadata(sender) if metadata is None else metadata
        response = channel.unary_unary(EXPORT)(body, 30, metadata, **options)
    return traces.ExportTraceServiceResponse.FromString(response)


def get_export_error(sender, body, **options):
    with pytest.raises(grpc.RpcError) as raised:
        export(sender, body, **options)
    return raised.value


@pytest.mark.both_modes
@pytest.mark.parametrize("compression", [grpc.Compression.NoCompression, grpc.Compression.Gzip])
def test_the_stock_exporters_send_a_span_and_its_log_records(sender, compression, caplog):
    options = {
        "endpoint": f"http://127.0.0.1:{sender.studio.grpc_port}",
        "headers": get_metadata(sender),
        "compression": compression,
        "channel_options": NO_PROXY,
    }
    tracers, loggers = TracerProvider(), LoggerProvider()
    tracers.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter(**options)))
    loggers.add_log_record_processor(SimpleLogRecordProcessor(OTLPLogExporter(**options)))
    logger, attributes = loggers.get_logger("tests"), {"gen_ai.operation.name": "chat"}
    with tracers.get_tracer("tests").start_as_current_span("chat", attributes=attributes):
        logger.emit(event_name="gen_ai.user.message", body={"content": "Ping?"})
        logger.emit(body="an application's own log record")
        choice = {"index": 0, "finish_reason": "stop", "message": {"content": "Pong."}}
        logger.emit(event_name="gen_ai.choice", body=choice)
    tracers.shutdown()
    loggers.shutdown()
    assert "Failed to export" not in caplog.text
    turn = only_turn(sender)
    assert (turn["input"], turn["output"], turn["outcome"]) == ("Ping?", "Pong.", "completed")


def test_a_bad_span_is_a_partial_success_in_a_message_over_the_default_limit(sender):
    request = traces.ExportTraceServiceRequest.FromString(REQUEST)
    request.resource_spans[0].scope_spans[0].spans.add(name="no ids " * 2**20)
    partial = export(sender, request.SerializeToString()).partial_success
    assert (partial.rejected_spans, "trace id" in partial.error_message) == (1, True)
    assert only_turn(sender)["outcome"] == "completed"


def test_an_empty_request_succeeds(sender):
    assert not export(sender, b"").HasField("partial_success")


def test_errors_that_a_retry_cannot_fix_have_no_retry_info(sender):
    oversized = bytes(limits.FILE_BODY_BYTES + 1)
    viewer = sender.studio.project("viewer")
    errors = [
        get_export_error(sender, REQUEST, metadata=()),
        get_export_error(sender, REQUEST, metadata=(("authorization", "Bearer wrong"),)),
        get_export_error(viewer, REQUEST),
        get_export_error(sender, b"\n\xff"),
        get_export_error(sender, oversized),
        get_export_error(sender, oversized, compression=grpc.Compression.Gzip),
    ]
    assert [error.code().name for error in errors] == [
        "UNAUTHENTICATED",
        "UNAUTHENTICATED",
        "PERMISSION_DENIED",
        "INVALID_ARGUMENT",
        "RESOURCE_EXHAUSTED",
        "RESOURCE_EXHAUSTED",
    ]
    assert not any("retryinfo" in str(error.trailing_metadata()) for error in errors)
    assert sender.request("GET", "turns").json()["items"] == []


def test_a_port_in_use_is_a_clear_error(studio):
    done = studio.run("serve", "--port", 0, "--grpc-port", studio.grpc_port)
    assert done.returncode == 1
    assert f"cannot listen on 127.0.0.1:{studio.grpc_port}: Address already" in done.stderr


def test_a_retryable_error_has_retry_info_and_sigterm_drains_a_call_in_progress(own_studio):
    studio = own_studio(DATABASE_URL="", REDIS_URL="", STUDIO_DRAIN_S="0")
    studio.grpc_port = free_port()
    sender = studio.start().project()
    with closing(sqlite3.connect(studio.folder / "home/studio.db", autocommit=True)) as database:
        (key,) = database.execute('SELECT "key" FROM turns_chain').fetchone()
        database.execute('UPDATE turns_chain SET "key" = ?', ["of another server"])
        error = get_export_error(sender, REQUEST)
        database.execute('UPDATE turns_chain SET "key" = ?', [key])
    status = Status.FromString(dict(error.trailing_metadata())["grpc-status-details-bin"])
    assert status.details[0].Unpack(retry_info := RetryInfo())
    assert (error.code().name, retry_info.retry_delay.seconds) == ("UNAVAILABLE", 2)

    messages = queue.SimpleQueue()
    with open_channel(studio) as channel:
        export_later = channel.stream_unary(EXPORT)
        call = export_later.future(iter(messages.get, None), 30, get_metadata(sender))
        channel.unary_unary(EXPORT)(b"", 30, get_metadata(sender))  # `call` has now arrived too
        studio.server.send_signal(signal.SIGTERM)
        eventually(lambda: not listens(studio.grpc_port))
        assert get_export_error(sender, REQUEST).code().name == "UNAVAILABLE"
        messages.put(REQUEST)
        messages.put(None)
        assert call.result() == b""
    assert studio.server.wait(30) == 0
    assert "Traceback" not in studio.log
    assert "completed" in studio.output("turns", "--project", sender.name)
