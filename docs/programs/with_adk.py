import asyncio

from google.adk.agents import Agent
from google.adk.apps import App
from google.adk.models.lite_llm import LiteLlm
from google.adk.runners import InMemoryRunner

from turn_studio_client.adk import StudioPlugin


def service_status(name: str) -> dict:
    """Says whether a service is healthy."""
    return {"name": name, "healthy": True}


root_agent = Agent(name="ops", model=LiteLlm("openai/gpt-4o-mini"), tools=[service_status])
app = App(name="ops", root_agent=root_agent, plugins=[StudioPlugin()])

if __name__ == "__main__":
    asyncio.run(InMemoryRunner(app=app).run_debug("Is checkout healthy?"))
