from langchain.agents import create_agent
from openinference.instrumentation.langchain import LangChainInstrumentor
from opentelemetry.sdk.trace import TracerProvider

from turn_studio_client.otel import StudioSpanProcessor

provider = TracerProvider()
provider.add_span_processor(StudioSpanProcessor())
LangChainInstrumentor().instrument(tracer_provider=provider)


def service_status(name: str) -> dict:
    """Says whether a service is healthy."""
    return {"name": name, "healthy": True}


agent = create_agent("openai:gpt-4o-mini", tools=[service_status], name="ops")
config = {"configurable": {"thread_id": "thread-1"}}
result = agent.invoke({"messages": [("user", "Is checkout healthy?")]}, config)
print(result["messages"][-1].content)
