"""An application with one of everything that the pages show."""

from msgspec.structs import replace

from turns.runner.agents import Agent, App, Budget, Workflow
from turns.runner.mcp import McpServer
from turns.runner.policy import Policy
from turns.runner.tools import Context, guarded, tool


def look(context: Context) -> str:
    """Looks <b>around</b>."""
    context.artifacts["seen.md"] = "All of it."
    return "loud"


def note() -> None: ...


def deploy(target: str) -> str:
    return "deployed"


class Editor(Policy):
    """Has a word to say at every hook."""

    def on_input(self, text, scene):
        scene.notes += ["On the message."] * ("edit" in text)
        return text

    def after_model(self, message, scene):
        return replace(message, text="Tidy.") if message.text == "Untidy." else message

    def after_tool(self, result, scene):
        return replace(result, value="quiet") if result.value == "loud" else result

    def before_record(self, value):
        return {"target": "withheld"} if value == {"target": "secret-place"} else value


HAND = Agent(
    "hand", "Help.", "Does the work.", tools=[tool(look), tool(note, writes=True), guarded(deploy)]
)
PAIR = Workflow("pair", [Agent("left", "Left."), Agent("right", "Right.")], parallel=True)
FILES = McpServer("files", command=["never-started", "--key=hush"], reads=["read_file"])
APP = App(
    "tests",
    [
        HAND,
        Agent("lead", "Lead.", children=[HAND, PAIR], budget=Budget(steps=5)),
        PAIR,
        Agent("clerk", "File.", servers=[FILES]),
    ],
    policies=[Editor()],
)
