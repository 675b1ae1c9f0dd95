"""The root turn that a run and all its AgentTool children send their events to."""

import time
import uuid
from dataclasses import dataclass

from google.adk.sessions import Session

from turn_studio_client.adk import wire
from turn_studio_client.adk.wire import Json
from turn_studio_client.routes import Record
from turn_studio_client.sender import Sender

MICROSECOND = 1e-6


class RootTurn:
    def __init__(self, sender: Sender, session: Session, invocation_id: str) -> None:
        self.sender = sender
        self.invocation_id = invocation_id
        self._envelope = wire.envelope(session)
        self._latest = 0.0

    def send(self, event: Json) -> None:
        self._latest = max(self._latest, event["timestamp"])
        body = wire.encode({**event, "invocationId": self.invocation_id})
        self.sender.send(Record(wire.RECORDS, body, self._envelope))

    def just_after_latest(self) -> float:
        """Sorts before the next reply too, which ADK 1 stamps before the call leaves."""
        self._latest = self._latest + MICROSECOND if self._latest else time.time()
        return self._latest

    def now(self) -> float:
        return max(time.time(), self._latest + MICROSECOND)


@dataclass(frozen=True, slots=True)
class Speaker:
    """An agent, and where in the run it is at work."""

    author: str
    branch: str | None = None
    node_path: str | None = None

    def new_event(self, timestamp: float) -> Json:
        event: Json = {"id": str(uuid.uuid4()), "author": self.author, "timestamp": timestamp}
        if self.branch:
            event["branch"] = self.branch
        if self.node_path:
            event["nodeInfo"] = {"path": self.node_path}
        return event
