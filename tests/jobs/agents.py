"""An application whose tools leave marks in files, so that a test can count how often they ran."""

import os
import time
from pathlib import Path

from turns.runner.agents import Agent, App, Remote
from turns.runner.tools import Context, guarded, tool


def _mark(name):
    with (Path(os.environ["MARKS"]) / name).open("a") as file:
        file.write(".")


def look(context: Context, password: str = "") -> str:
    _mark("look")
    context.state["api_key"] = context.state.get("api_key", "") + password
    return f"{len(context.state['api_key'])} characters"


def deploy(seconds: float = 0, password: str = "") -> str:
    _mark(f"deploy{password}")
    time.sleep(seconds)
    return "deployed"


HAND = Agent("hand", "Help.", tools=[tool(look), guarded(deploy)])
BUYER = Agent("buyer", "Buy.", children=[Remote("shop", "Takes orders.")])
APP = App("tests", [HAND, Agent("lead", "Lead.", children=[HAND]), BUYER])
