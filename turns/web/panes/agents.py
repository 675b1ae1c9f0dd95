"""The application's agents and policies, and the models that they run on."""

import inspect
import os
from dataclasses import dataclass

import msgspec
from django.conf import settings

from turns.jobs.control import MAX_STEPS
from turns.jobs.remotes import registry
from turns.jobs.setup import configured_app
from turns.runner.agents import Agent, App, Remote, Workflow
from turns.runner.endings import Misconfigured
from turns.runner.policy import Policy
from turns.runner.tools import Tool
from turns.web.pages import Context

_KINDS = ("read", "write", "guarded write")


@dataclass(frozen=True, slots=True)
class Card:
    agent: Agent | Workflow
    kind: str
    budget: dict[str, int]
    tools: list[tuple[str, list[Tool]]]  # by kind
    children: list[Card]


def agents_page(project_id: int) -> Context:
    context: Context = {"section": "agents"}
    try:
        app = configured_app()
    except Misconfigured as error:
        return context | {"misconfigured": str(error)}
    return context | {
        "application": registry.with_remotes(app, project_id),
        "remotes": registry.registered(project_id),
        "cards": [_card(agent) for agent in app.agents],
        "policies": [(policy.name, _purpose(policy)) for policy in app.policies],
        "models": model_names(app),
        "writes": settings.AGENT_WRITES,
        "has_workers": settings.HAS_WORKERS,
        "max_steps": MAX_STEPS,
    }


def _card(agent: Agent | Workflow) -> Card:
    tools = agent.tools if isinstance(agent, Agent) else ()
    groups = ((kind, [tool for tool in tools if _kind(tool) == kind]) for kind in _KINDS)
    budget = msgspec.to_builtins(agent.budget)
    kind = {Workflow: "workflow", Remote: "remote agent"}.get(type(agent), "agent")
    if kind != "agent":
        del budget["steps"]  # it has no loop here
    children = [_card(child) for child in agent.children]
    return Card(agent, kind, budget, [group for group in groups if group[1]], children)


def _kind(tool: Tool) -> str:
    return "guarded write" if tool.guarded else "write" if tool.writes else "read"


def _purpose(policy: Policy) -> str:
    """A dataclass with no docstring is given its signature for one, which explains nothing."""
    own = inspect.cleandoc(type(policy).__doc__ or "")
    return "" if own.startswith(f"{type(policy).__name__}(") else own.partition("\n\n")[0]


def model_names(app: App) -> list[str]:
    """Building the chain would need the providers' keys, which only workers have to hold."""
    first, fallback = (
        os.environ.get(name, "").strip() for name in ("AGENT_MODEL", "AGENT_MODEL_FALLBACK")
    )
    if first:
        return [first, fallback] if fallback else [first]
    return [app.script.name] if app.script and not fallback else []
