"""One run of a Runner, as events and markers: a root run, or an AgentTool's child."""

import asyncio
import os
import time
from dataclasses import dataclass

from google.adk.events import Event
from google.adk.models.llm_request import LlmRequest

from turn_studio_client.adk import wire
from turn_studio_client.adk.streams import Streams
from turn_studio_client.adk.turn import MICROSECOND, RootTurn, Speaker
from turn_studio_client.adk.wire import Json


@dataclass(slots=True)
class _Raised:
    error: BaseException
    event: Json  # to be sent if ADK makes none


class Run:
    def __init__(self, turn: RootTurn, agent: str, call_id: str | None) -> None:
        self.turn = turn
        self._process_id = os.getpid()
        self._has_ended = False
        self.has_answered = False  # the latest event was a final response
        self.is_wrapped = False  # `older` reports the ending
        self._agent = Speaker(agent)
        self._call_id = call_id  # the function call that started a child
        self._speaker = self._agent  # whoever was last at work
        self._streams = Streams(turn)
        self._requests: list[tuple[Json, LlmRequest]] = []
        self._raised: list[_Raised] = []
        self._recorded_message: str | None = None  # of ADK's latest error event
        self._task: asyncio.Task[object] | None = None

    @property
    def is_open(self) -> bool:
        """Whether the run is in progress in this process, and not inherited through a fork."""
        return not self._has_ended and self._process_id == os.getpid()

    def start(self, user_event: Event | None) -> None:
        if self._call_id:
            return
        if user_event:
            with self.turn.sender.drops.guard():
                self.turn.send(wire.event_json(user_event))
        marker = self._agent.new_event(self.turn.just_after_latest())
        self.turn.send({**marker, "turnStudio": {"kind": "start"}})

    def watch(self, task: asyncio.Task[object]) -> None:
        """Ends the run if its task dies: ADK reports no interrupt or exit, nor every cancel."""
        self._task = task
        task.add_done_callback(self._task_done)

    def _task_done(self, task: asyncio.Task[object]) -> None:
        self._task = None
        with self.turn.sender.drops.guard():
            # A task that returned may have read just one event, as `wait_for` does.
            if error := asyncio.CancelledError() if task.cancelled() else task.exception():
                self.end(error)

    def request(self, speaker: Speaker, request: LlmRequest) -> None:
        """Reads the request once the run next waits: the agent's own callbacks may yet edit it."""
        self._speaker = speaker
        self.has_answered = False
        self._streams.end(speaker.author)
        marker = speaker.new_event(self.turn.just_after_latest())
        marker["turnStudio"] = {"kind": "request", "sentAt": time.time()}
        self._requests.append((marker, request))
        asyncio.get_running_loop().call_soon(self._send_requests)

    def event(self, event: Event) -> None:
        self._send_requests()
        self.has_answered = event.is_final_response()
        if event.partial:
            self._streams.add(event)
            return
        self._streams.end(event.author)
        self._speaker = Speaker(event.author, event.branch)
        if event.error_code:
            self._recorded_message = event.error_message
        self._settle_raised(event)
        self._send(wire.event_json(event))

    def raised(self, speaker: Speaker, error: BaseException) -> None:
        """Holds the exception until it is known whether ADK records it."""
        event = speaker.new_event(self.turn.now())
        event |= {"errorCode": type(error).__name__, "errorMessage": _message(error)}
        self._raised.append(_Raised(error, event))

    def end(self, error: BaseException | None) -> None:
        if self._has_ended:
            return
        self._has_ended = True
        if self._task:
            self._task.remove_done_callback(self._task_done)
            self._task = None
        self._send_requests()
        self._streams.end_all()
        if isinstance(error, Exception) and not self._knows(error):
            self.raised(self._speaker, error)
        while self._raised:
            self._send(self._raised.pop(0).event)
        if self._call_id:
            return
        ending: Json = {"kind": "end"}
        if error is not None:
            ending["error"] = {"type": type(error).__name__, "message": _message(error)}
        self.turn.send({**self._agent.new_event(self.turn.now()), "turnStudio": ending})

    def _knows(self, error: Exception) -> bool:
        is_held = any(raised.error is error for raised in self._raised)
        return is_held or _message(error) == self._recorded_message

    def _settle_raised(self, event: Event) -> None:
        """An agent's next event either records its exception or shows that it was handled."""
        for raised in list(self._raised):
            if event.error_code and event.error_message == raised.event["errorMessage"]:
                self._raised.remove(raised)
            elif event.author == raised.event["author"]:
                self._raised.remove(raised)
                # ADK 1 stamped the reply that stands in for a failed call before that call.
                before = min(raised.event["timestamp"], event.timestamp - MICROSECOND)
                self._send({**raised.event, "timestamp": before})

    def _send_requests(self) -> None:
        while self._requests:
            marker, request = self._requests.pop(0)
            with self.turn.sender.drops.guard():
                marker["turnStudio"] |= {
                    "model": request.model,
                    "request": wire.request_json(request),
                }
                self._send(marker)

    def _send(self, event: Json) -> None:
        if self._call_id:
            # AgentTool copies the child's state changes into the caller's own result event.
            event.get("actions", {}).pop("stateDelta", None)
            if not _is_delegated(event):
                event["isolationScope"] = self._call_id
                event["branch"] = f"{event['author']}@{self._call_id}"
        self.turn.send(event)


def _is_delegated(event: Json) -> bool:
    """Whether ADK has placed the event under a call already, as it does for its own sub-agents."""
    last_lane = event.get("branch", "").rpartition(".")[2]
    return "isolationScope" in event or last_lane.startswith(f"{event['author']}@")


def _message(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return ""
