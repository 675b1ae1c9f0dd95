"""An agent that reads, thinks, and makes a guarded write. Its message is a ticket.

Each stage leaves an empty file, which needs no space on a disk, named for its ticket and process.
A stage waits for as long as a file holds it, so a drill can strike at a known point.
"""

import asyncio
import os
import secrets
from pathlib import Path

from turns.record.events import Usage
from turns.runner.agents import Agent, App
from turns.runner.tools import guarded, tool
from turns.runner.transcript import CallRequest, ModelMessage, Response


class Marks:
    def __init__(self, folder):
        self.folder = Path(folder)

    def hold(self, ticket, stage):
        return self.folder / f"hold.{ticket}.{stage}"

    async def reach(self, ticket, stage):
        (self.folder / f"{ticket}.{stage}.{os.getpid()}.{secrets.token_hex(4)}").touch()
        while self.hold(ticket, stage).exists():
            await asyncio.sleep(0.05)

    def processes(self, ticket, stage):
        """One process id for each time that the ticket reached the stage."""
        return [int(mark.name.split(".")[2]) for mark in self.folder.glob(f"{ticket}.{stage}.*")]


async def _reach(ticket, stage):
    await Marks(os.environ["MARKS"]).reach(ticket, stage)


async def read(ticket: str) -> str:
    await _reach(ticket, "read")
    return "read"


async def write(ticket: str) -> str:
    await _reach(ticket, "write")
    return "written"


class Script:
    name = "script"

    async def reply(self, request, on_text):
        ticket, step = request.messages[0].text[:40], len(request.messages) // 2
        on_text("Working.")
        if step == 2:
            return Response(ModelMessage("Done."), "stop", Usage(100, 10))
        if step == 1:
            await _reach(ticket, "think")
        call = CallRequest(f"call-{step}", ("read", "write")[step], {"ticket": ticket})
        return Response(ModelMessage(calls=(call,)), "tool_call", Usage(100, 10))


CLERK = Agent("clerk", "Work on the ticket.", tools=[tool(read), guarded(write)])
APP = App("drills", [CLERK], script=Script())
