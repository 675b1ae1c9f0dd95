import json

from openai import OpenAI
from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor
from opentelemetry.sdk.trace import TracerProvider

from turn_studio_client.otel import StudioSpanProcessor

provider = TracerProvider()
provider.add_span_processor(StudioSpanProcessor())
OpenAIInstrumentor().instrument(tracer_provider=provider)
tracer = provider.get_tracer("ops")

PARAMETERS = {"type": "object", "properties": {"name": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": "service_status", "parameters": PARAMETERS}}]


def service_status(name: str) -> dict:
    return {"name": name, "healthy": True}


def run_tool(call) -> str:
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": call.function.name,
        "gen_ai.tool.call.id": call.id,
    }
    with tracer.start_as_current_span("execute_tool", attributes=attributes) as span:
        result = json.dumps(service_status(**json.loads(call.function.arguments)))
        span.set_attribute("gen_ai.tool.call.result", result)
        return result


@tracer.start_as_current_span(
    "invoke_agent ops",
    attributes={"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "ops"},
)
def ask(question: str) -> str:
    client, messages = OpenAI(), [{"role": "user", "content": question}]
    while True:
        reply = client.chat.completions.create(model="gpt-4o-mini", messages=messages, tools=TOOLS)
        message = reply.choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message.model_dump(exclude_none=True))
        for call in message.tool_calls:
            messages.append({"role": "tool", "tool_call_id": call.id, "content": run_tool(call)})


print(ask("Is checkout healthy?"))
