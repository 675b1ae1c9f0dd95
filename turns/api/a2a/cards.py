"""An agent's card, which clients of both versions can read."""

from typing import Any

from a2a import types
from a2a.server.request_handlers.response_helpers import agent_card_to_dict

from turns.runner.agents import Agent, Workflow

_MODES = ["text/plain", "application/json"]


def card_of(agent: Agent | Workflow, url: str) -> dict[str, Any]:
    description = agent.description or f"The agent {agent.name}."
    bearer = types.HTTPAuthSecurityScheme(scheme="bearer", description="An operator's API token.")
    card = types.AgentCard(
        name=agent.name,
        description=description,
        version="1",
        supported_interfaces=[
            types.AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version=version)
            for version in ("1.0", "0.3")
        ],
        capabilities=types.AgentCapabilities(streaming=True, push_notifications=False),
        security_schemes={"token": types.SecurityScheme(http_auth_security_scheme=bearer)},
        security_requirements=[types.SecurityRequirement(schemes={"token": types.StringList()})],
        default_input_modes=_MODES,
        default_output_modes=_MODES,
        skills=[
            types.AgentSkill(id=agent.name, name=agent.name, description=description, tags=["chat"])
        ],
    )
    return agent_card_to_dict(card)
