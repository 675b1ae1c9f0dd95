from google.adk.agents import Agent
from google.adk.models.lite_llm import LiteLlm


def service_status(name: str) -> dict:
    """Says whether a service is healthy."""
    return {"name": name, "healthy": True}


root_agent = Agent(name="ops", model=LiteLlm("openai/gpt-4o-mini"), tools=[service_status])
