"""A real pydantic-ai agent on a scripted model."""

from opentelemetry.sdk.trace import TracerProvider
from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.instrumented import InstrumentationSettings


def clerk(processor, look_up):
    """Calls `look_up` once, then answers."""
    script = [ToolCallPart("look_up", {}), TextPart("In Leeds.")]
    model = FunctionModel(lambda messages, info: ModelResponse(parts=[script.pop(0)]))
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(processor)
    agent = Agent(model, name="clerk", tools=[look_up])
    agent.instrument = InstrumentationSettings(tracer_provider=provider)
    return agent
