"""The reference agents with a fault, and agents whose tools leave marks in files."""

from dataclasses import replace

from tests.jobs.agents import BUYER, _mark, deploy, look
from turns.examples import ops
from turns.runner.agents import Agent, App, Budget
from turns.runner.tools import Context, guarded, tool

HURRIED = replace(
    ops.APP, agents=[replace(ops.APP.agent("ops"), budget=Budget(steps=1)), *ops.APP.agents[1:]]
)


def wipe() -> str:
    _mark("wipe")
    return "wiped"


def visit(context: Context) -> dict:
    context.shelf.add("visits", 1)
    context.state["visits"] = context.state.get("visits", 0) + 1
    return {"shelf": len(context.shelf.read("visits")), "state": context.state["visits"]}


HAND = Agent(
    "hand", "Help.", tools=[tool(look), tool(visit), tool(wipe, writes=True), guarded(deploy)]
)
MARKING = App("tests", [HAND, Agent("lead", "Lead.", children=[HAND]), BUYER])
