"""A process that dies in a tool call leaves a turn that shows where it stopped."""

import time

import pytest

from tests.client.programs import process
from tests.client.watching import calls_of, only_turn, settings

HANGING_TOOL = """
import asyncio, threading
def look_up():
    threading.Event().wait()
"""
PROGRAMS = {
    "plugin": """
from tests.client.adk_agents import Chat, agent, calls
from turn_studio_client.adk import StudioPlugin
asyncio.run(Chat(agent("clerk", calls("look_up"), tools=[look_up]), StudioPlugin()).ask("Where?"))
""",
    "processor": """
from tests.client.pydantic_agents import clerk
from turn_studio_client.otel import StudioSpanProcessor
clerk(StudioSpanProcessor(), look_up).run_sync("Where?")
""",
}


@pytest.mark.parametrize("client", PROGRAMS)
def test_a_turn_runs_during_a_slow_tool_and_is_incomplete_once_its_agent_is_killed(
    own_studio, client
):
    project = own_studio(STUDIO_SILENCE_S="2").start().project()
    url, token = settings(project).values()
    with process(HANGING_TOOL + PROGRAMS[client], STUDIO_URL=url, STUDIO_TOKEN=token) as agent:
        only_turn(project, calls_of)
        time.sleep(3)  # longer than STUDIO_SILENCE_S and the interval of its check
        assert only_turn(project)["outcome"] == "running"
        agent.kill()
    turn = only_turn(project, lambda turn: turn["outcome"] != "running")
    assert (turn["outcome"], turn["agent"], turn["input"]) == ("incomplete", "clerk", "Where?")
    assert calls_of(turn) == [("look_up", "pending")]
    assert turn["findings"] == []
