"""The client sends heartbeats for exactly as long as a run or a span is open."""

import json
import time

from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.trace import format_trace_id

from tests.client.adk_agents import Chat, agent, says
from tests.client.mock_studio import Answer
from tests.client.programs import Gate, in_background
from tests.services import eventually
from turn_studio_client import heartbeats
from turn_studio_client.adk import StudioPlugin
from turn_studio_client.otel import StudioSpanProcessor

SHORT_INTERVAL = Answer(body=b'{"interval_s": 0.1}')


def list_heartbeats(mock):
    requests = [request for request in mock.requests if request.path == heartbeats.PATH]
    return [json.loads(request.body)["ids"] for request in requests]


def assert_heartbeats_stop(mock):
    time.sleep(0.3)  # one may be in flight
    heartbeat_count = len(list_heartbeats(mock))
    time.sleep(0.4)
    assert len(list_heartbeats(mock)) == heartbeat_count


def start_span(outbox):
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(StudioSpanProcessor(sender=outbox))
    return provider.get_tracer("tests").start_span("slow")


def test_the_plugin_sends_heartbeats_during_a_slow_model_call(mock, outbox):
    mock.decide, gate = lambda request: SHORT_INTERVAL, Gate()
    chat = Chat(agent("clerk", gate, says("In Leeds.")), StudioPlugin(sender=outbox))
    with in_background(chat.ask(), gate):
        eventually(lambda: len(list_heartbeats(mock)) >= 2)
    assert list_heartbeats(mock)[0] == [mock.events()[0]["invocationId"]]
    assert_heartbeats_stop(mock)


def test_the_processor_sends_heartbeats_through_an_outage_until_the_span_ends(mock, outbox):
    responses = [Answer(503)]
    mock.decide = lambda request: (
        responses.pop() if responses and request.path == heartbeats.PATH else SHORT_INTERVAL
    )
    span = start_span(outbox)
    eventually(lambda: len(list_heartbeats(mock)) >= 3)
    span.end()
    assert list_heartbeats(mock)[0] == [format_trace_id(span.context.trace_id)]
    assert_heartbeats_stop(mock)


def test_a_studio_without_the_route_gets_heartbeats_at_the_longest_interval(mock, outbox, caplog):
    mock.decide = lambda request: Answer(404 if request.path == heartbeats.PATH else 200)
    span = start_span(outbox)
    eventually(lambda: heartbeats.MAX_INTERVAL_S >= outbox.heartbeats.get_delay_s() > 30)
    span.end()
    assert outbox.flush()
    assert (len(list_heartbeats(mock)), caplog.text) == (1, "")
