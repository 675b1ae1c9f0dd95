"""Which registered agent a recorded turn belongs to, and what that agent had around it."""

from collections.abc import Sequence
from typing import Any

from turns.formats import runs
from turns.models import Entry, Turn
from turns.runner.agents import Agent, App, Workflow, along
from turns.runner.endings import Refused, Stop
from turns.runner.values import as_json
from turns.store import forks
from turns.store.values import Values


def ran_here(root: Turn) -> bool:
    """Only the studio's own runner writes this format. An imported copy has another."""
    return Entry.objects.filter(project=root.project_id, turn=root.id, format=runs.FORMAT).exists()


def own_path(app: App, lineage: Sequence[Turn]) -> list[str]:
    """The way to the agent that ran the last turn of `lineage`. Sharing its name is not enough."""
    root = lineage[0]
    if root.app != app.name or not ran_here(root):
        return []
    origin = forks.origin_of(root)
    names = [each.record.agent or "" for each in lineage]
    path = [*origin.path, *names[1:]] if origin else names
    found = along(app.agents, path) if not origin or origin.path else []
    return path if found and isinstance(found[-1], Agent) else []


def namesake_path(app: App, name: str | None) -> list[str]:
    """The way to the nearest registered agent of this name, if there is one."""
    paths = [[agent] for agent in app.agents]
    for path in paths:
        if path[-1].name == name and isinstance(path[-1], Agent):
            return [each.name for each in path]
        paths += [[*path, child] for child in path[-1].children]
    return []


def lineage_of(turn: Turn) -> list[Turn]:
    """From the root down to the turn."""
    line = [turn]
    while line[0].parent_id:
        line.insert(0, Turn.objects.defer("memory").get(id=line[0].parent_id))
    return line


def pinned(app: App, lineage: Sequence[Turn]) -> dict[str, Any]:
    """What the workflows around a turn had pinned, so that its fork is held to the same."""
    origin = forks.origin_of(lineage[0])
    found = pinned(app, lineage_of(origin.turn)) if origin else {}
    agents = along(app.agents, own_path(app, lineage))
    for turn, agent in zip(lineage, agents[-len(lineage) :], strict=False):
        if isinstance(agent, Workflow) and agent.pin:
            request = Values(turn.project_id, turn.record.input).words(turn.record.input)
            try:
                found = as_json(dict(agent.pin(request))) | found
            except Stop as stop:
                raise Refused(f"{agent.name} refuses the recorded request: {stop}") from None
    return found
