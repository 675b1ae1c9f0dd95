"""Writes records as ADK and A2A would."""

import random
import uuid
from datetime import UTC, datetime
from typing import Any, Self

Json = dict[str, Any]


class Session:
    """An ADK 2 session, built one event at a time on a clock of its own."""

    def __init__(self, start: float, user: str = "on-call", agent: str = "ops", seed: Any = None):
        self._random = random.Random(seed)
        self.id, self.user, self.agent, self.clock = self.new_id(), user, agent, start
        self.events: list[Json] = []
        self.calls: list[Json] = []
        self.invocation, self.prompt = "", 600

    def new_id(self) -> str:
        return str(uuid.UUID(int=self._random.getrandbits(128), version=4))

    def document(self) -> Json:
        return {"id": self.id, "appName": "ops-desk", "userId": self.user, "events": self.events}

    def event(self, seconds: float, **members: Any) -> Self:
        self.clock += seconds * self._random.uniform(0.8, 1.2)
        head = {"id": self.new_id(), "invocationId": self.invocation, "author": self.agent}
        self.events.append(head | {"timestamp": self.clock, "nodeInfo": {"path": ""}} | members)
        return self

    def asks(self, text: str, *more: Json) -> Self:
        self.invocation = f"e-{self.new_id()}"
        content = {"role": "user", "parts": [{"text": text}, *more]}
        return self.event(40, author="user", content=content)

    def replies(self, *parts: str | Json, **members: Any) -> Self:
        said = [{"text": part} if isinstance(part, str) else part for part in parts]
        output = 8 + len(str(said)) // 5
        self.prompt += output + self._random.randint(40, 300)
        reply = {
            "modelVersion": "sample-model",
            "finishReason": "STOP",
            "usageMetadata": {"promptTokenCount": self.prompt, "candidatesTokenCount": output},
            "content": {"role": "model", "parts": said},
        }
        return self.event(0.9 + output / 90, **(reply | members))

    def uses(self, *calls: tuple[str, Json], thought: str = "", **members: Any) -> Self:
        self.calls = [{"id": f"adk-{self.new_id()}", "name": n, "args": args} for n, args in calls]
        thoughts = [{"text": thought, "thought": True}] if thought else []
        return self.replies(*thoughts, *({"functionCall": call} for call in self.calls), **members)

    def gets(self, *responses: Json, **members: Any) -> Self:
        parts = [
            {"functionResponse": {"id": call["id"], "name": call["name"], "response": response}}
            for call, response in zip(self.calls, responses, strict=True)
        ]
        return self.event(0.15, content={"role": "user", "parts": parts}, **members)

    def fails(self, code: str, message: str, seconds: float = 0.2, **members: Any) -> Self:
        return self.event(seconds, errorCode=code, errorMessage=message, **members)

    def by(self, agent: str) -> Self:
        self.agent = agent
        return self

    def waits_for_approval(self) -> Self:
        call = self.calls[0]
        held = {"requestedToolConfirmations": {call["id"]: {"confirmed": False}}}
        self.gets({"error": "This tool call requires confirmation."}, actions=held)
        args = {"originalFunctionCall": call}
        ask = {"id": f"adk-{self.new_id()}", "name": "adk_request_confirmation", "args": args}
        return self.event(0.01, content={"role": "model", "parts": [{"functionCall": ask}]})

    def task(self, state: str, **marks: str) -> Json:
        """The A2A task for the last request, as a server that keeps little history gives it."""
        request = next(event for event in reversed(self.events) if event["author"] == "user")
        message = {"messageId": self.new_id(), "role": "user", "parts": request["content"]["parts"]}
        ids = {"app_name": "ops-desk", "user_id": self.user, "session_id": self.id}
        ids |= {"invocation_id": self.invocation, "author": self.agent, **marks}
        stamped = datetime.fromtimestamp(self.clock + 0.02, UTC).isoformat()
        return {
            "kind": "task",
            "id": self.new_id(),
            "contextId": self.id,
            "history": [message],
            "status": {"state": state, "timestamp": stamped},
            "metadata": {f"adk_{name}": value for name, value in ids.items()},
        }
