"""Real pydantic-ai against a live studio, with the stock exporter and with the processor."""

import pytest
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from playwright.sync_api import expect

from tests.client.programs import Gate, in_background
from tests.client.pydantic_agents import clerk
from tests.client.watching import calls_of, expect_state, only_turn, open_running_turn, settings
from turn_studio_client.otel import StudioSpanProcessor


@pytest.fixture(params=["stock exporter", "studio processor"])
def processor(request, sender, monkeypatch):
    url, token = settings(sender).values()
    if request.param == "stock exporter":
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", f"{url}/v1/traces")
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", f"Authorization=Bearer%20{token}")
        processor = BatchSpanProcessor(OTLPSpanExporter(), schedule_delay_millis=50)
    else:
        processor = StudioSpanProcessor(url, token)
    yield processor
    processor.shutdown()


def test_a_turn_runs_on_the_page_then_completes(page, sender, processor):
    gate = Gate()

    async def look_up():
        await gate.passed()
        return "Leeds"

    page.goto(sender.home_page)
    with in_background(clerk(processor, look_up).run("Where?"), gate):
        open_running_turn(page)
    expect_state(page, "completed")
    turn = only_turn(sender)
    assert (turn["agent"], turn["input"], turn["output"]) == ("clerk", "Where?", "In Leeds.")
    assert (len(turn["steps"]), calls_of(turn)) == (2, [("look_up", "ok")])


def test_a_raising_tool_fails_the_running_turn(page, sender, processor):
    gate = Gate()

    async def look_up():
        await gate.passed()
        raise KeyError("no such order")

    page.goto(sender.home_page)
    with in_background(clerk(processor, look_up).run("Where?"), gate) as run:
        open_running_turn(page)
    assert isinstance(run.exception(), KeyError)
    expect_state(page, "failed")
    expect(page.locator("[data-error-code]")).to_have_text("KeyError")
    assert calls_of(only_turn(sender)) == [("look_up", "error")]
