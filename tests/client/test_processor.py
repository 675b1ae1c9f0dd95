import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from opentelemetry.sdk.trace import TracerProvider

from tests.client.mock_studio import Answer
from tests.client.programs import logged_by
from tests.services import eventually
from turn_studio_client.otel import StudioSpanProcessor


@pytest.fixture
def provider(outbox):
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(StudioSpanProcessor(sender=outbox))
    yield provider
    provider.shutdown()


@pytest.fixture
def tracer(provider):
    return provider.get_tracer("tests")


def spans(mock):
    """Each span sent, as its name, whether it had ended, and its text attributes."""
    request = ExportTraceServiceRequest.FromString(b"".join(mock.taken("/v1/traces")))
    return [
        (
            span.name,
            span.end_time_unix_nano > 0,
            {pair.key: pair.value.string_value for pair in span.attributes},
        )
        for resource in request.resource_spans
        for scope in resource.scope_spans
        for span in scope.spans
    ]


def test_an_open_span_is_sent_again_only_when_it_changes(mock, provider, tracer):
    with tracer.start_as_current_span("agent") as span:
        span.set_attribute("a", "1")
        eventually(lambda: ("agent", False, {"a": "1"}) in spans(mock))
        span.set_attribute("a", "2")
        eventually(lambda: ("agent", False, {"a": "2"}) in spans(mock))
        count = len(spans(mock))
        assert provider.force_flush()
    assert provider.force_flush()
    assert spans(mock)[count:] == [("agent", True, {"a": "2"})]
    assert mock.requests[0].headers["Content-Type"] == "application/x-protobuf"


def test_a_quick_child_never_arrives_before_its_open_parents(mock, outbox, tracer):
    with tracer.start_as_current_span("agent"), tracer.start_as_current_span("step"):
        tracer.start_span("chat").end()
        assert outbox.flush(10)
        sent = [(name, ended) for name, ended, _ in spans(mock)]
    assert {("agent", False), ("step", False)} <= set(sent[: sent.index(("chat", True))])


def test_values_that_protobuf_refuses_are_kept_as_text(mock, outbox, tracer):
    tracer.start_span("cut \ud83d", attributes={"text": "cut \ud83d", "big": 2**70}).end()
    assert outbox.flush(10)
    assert spans(mock)[-1] == ("cut \ufffd", True, {"text": "cut \ufffd", "big": str(2**70)})


def test_a_span_that_cannot_be_encoded_is_counted_and_never_raised(outbox, tracer):
    tracer.start_span("before the epoch").end(end_time=-1)
    assert outbox.drops.total == 1


def test_spans_that_the_studio_rejects_are_counted(mock, outbox, tracer):
    reply = ExportTraceServiceResponse(partial_success={"rejected_spans": 1})
    mock.answers = [Answer(body=reply.SerializeToString())]
    tracer.start_span("chat").end()
    assert outbox.flush(10)
    assert outbox.drops.total == 1


def test_a_forked_child_sends_the_spans_that_it_leaves_open(mock):
    code = """
import os
from opentelemetry.sdk.trace import TracerProvider
from turn_studio_client.otel import StudioSpanProcessor
provider = TracerProvider()
provider.add_span_processor(StudioSpanProcessor())
start = provider.get_tracer("tests").start_span
inherited = start("parent")
own = os.wait() if os.fork() else start("child")
"""
    forking = "ignore:This process:DeprecationWarning"  # Python's, at any fork beside a thread
    assert logged_by(code, STUDIO_URL=mock.url, PYTHONWARNINGS=forking) == ""
    assert sorted(spans(mock)) == [("child", False, {}), ("parent", False, {})]
