import json

from openai import OpenAI
from traceloop.sdk import Traceloop
from traceloop.sdk.decorators import agent, tool

from turn_studio_client.otel import StudioSpanProcessor

Traceloop.init(app_name="ops", processor=StudioSpanProcessor(), telemetry_enabled=False)

PARAMETERS = {"type": "object", "properties": {"name": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": "service_status", "parameters": PARAMETERS}}]


@tool(name="service_status")
def service_status(name: str) -> dict:
    return {"name": name, "healthy": True}


@agent(name="ops")
def ask(question: str) -> str:
    client, messages = OpenAI(), [{"role": "user", "content": question}]
    while True:
        reply = client.chat.completions.create(model="gpt-4o-mini", messages=messages, tools=TOOLS)
        message = reply.choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message.model_dump(exclude_none=True))
        for call in message.tool_calls:
            result = json.dumps(service_status(**json.loads(call.function.arguments)))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


print(ask("Is checkout healthy?"))
