from agents import Agent, Runner, function_tool
from openinference.instrumentation import using_session
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor
from opentelemetry.sdk.trace import TracerProvider

from turn_studio_client.otel import StudioSpanProcessor

provider = TracerProvider()
provider.add_span_processor(StudioSpanProcessor())
OpenAIAgentsInstrumentor().instrument(tracer_provider=provider)


@function_tool
def service_status(name: str) -> dict:
    """Says whether a service is healthy."""
    return {"name": name, "healthy": True}


agent = Agent(name="ops", model="gpt-4o-mini", tools=[service_status])
with using_session("thread-1"):
    print(Runner.run_sync(agent, "Is checkout healthy?").final_output)
