from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from pydantic_ai import Agent

from turn_studio_client.otel import StudioSpanProcessor

provider = TracerProvider()
provider.add_span_processor(StudioSpanProcessor())
trace.set_tracer_provider(provider)
Agent.instrument_all()


def service_status(name: str) -> dict:
    """Says whether a service is healthy."""
    return {"name": name, "healthy": True}


agent = Agent("openai:gpt-4o-mini", name="ops", tools=[service_status])
print(agent.run_sync("Is checkout healthy?").output)
