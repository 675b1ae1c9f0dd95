from strands import Agent, tool
from strands.models.openai import OpenAIModel
from strands.telemetry import StrandsTelemetry

from turn_studio_client.otel import StudioSpanProcessor

StrandsTelemetry().tracer_provider.add_span_processor(StudioSpanProcessor())


@tool
def service_status(name: str) -> dict:
    """Says whether a service is healthy."""
    return {"name": name, "healthy": True}


agent = Agent(
    name="ops",
    model=OpenAIModel(model_id="gpt-4o-mini"),
    tools=[service_status],
    trace_attributes={"session.id": "thread-1"},
)
agent("Is checkout healthy?")
