"""The ADK plugin: finds the run that each callback belongs to. It never alters or fails one."""

import asyncio
import sys
import weakref
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from google.adk.agents.callback_context import CallbackContext
from google.adk.agents.invocation_context import InvocationContext
from google.adk.events import Event
from google.adk.models.llm_request import LlmRequest
from google.adk.plugins import BasePlugin
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.tool_context import ToolContext

from turn_studio_client.adk import older
from turn_studio_client.adk.run import Run
from turn_studio_client.adk.turn import RootTurn, Speaker
from turn_studio_client.sender import Sender

ABORTED = "INVOCATION_ABORTED"


@dataclass(slots=True)
class _ToolCall:
    turn: RootTurn
    id: str
    is_open: bool = True  # a task that the tool leaves behind inherits the call, but is no child


class StudioPlugin(BasePlugin):
    """Add it first in `plugins=[...]`: a plugin that answers a callback hides it from the rest."""

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        sender: Sender | None = None,
        name: str = "turn_studio",
    ) -> None:
        super().__init__(name)
        self._sender = sender or Sender.shared(url, token)
        self._runs: dict[str, Run] = {}  # by invocation id
        # Each tool call has a task of its own, in which a child's Runner starts.
        self._call: ContextVar[_ToolCall | None] = ContextVar("tool call", default=None)
        self._sender.heartbeats.add_source(self._get_open_invocation_ids)
        older.wrap_runner_if_needed()

    async def before_run_callback(self, *, invocation_context: InvocationContext) -> None:
        with self._sender.drops.guard():
            self._start(invocation_context)

    async def on_event_callback(
        self, *, invocation_context: InvocationContext, event: Event
    ) -> None:
        with self._sender.drops.guard():
            run = self._run(invocation_context)
            run.event(event)
            if event.error_code == ABORTED:  # no other callback follows a cancel
                run.end(asyncio.CancelledError(event.error_message or ""))

    async def after_run_callback(self, *, invocation_context: InvocationContext) -> None:
        # ADK 2 also calls this while it unwinds a run whose caller has stopped reading.
        unwinding = sys.exception()
        is_closed = isinstance(unwinding, GeneratorExit | asyncio.CancelledError)
        with self._sender.drops.guard():
            run = self._run(invocation_context)
            if not run.is_wrapped:
                self._end(run, GeneratorExit() if is_closed else None)

    async def on_run_error_callback(
        self, *, invocation_context: InvocationContext, error: Exception
    ) -> None:
        with self._sender.drops.guard():
            self._end(self._run(invocation_context), error)

    async def before_model_callback(
        self, *, callback_context: CallbackContext, llm_request: LlmRequest
    ) -> None:
        with self._sender.drops.guard():
            if run := self._runs.get(callback_context.invocation_id):
                run.request(_speaker(callback_context), llm_request)

    async def on_model_error_callback(
        self, *, callback_context: CallbackContext, error: Exception, **_: Any
    ) -> None:
        self._raised(callback_context, error)

    async def before_tool_callback(self, *, tool_context: ToolContext, **_: Any) -> None:
        with self._sender.drops.guard():
            run, call_id = self._runs.get(tool_context.invocation_id), tool_context.function_call_id
            self._call.set(_ToolCall(run.turn, call_id) if run and call_id else None)

    async def after_tool_callback(self, *, tool_context: ToolContext, **_: Any) -> None:
        self._close_call(tool_context)

    async def on_tool_error_callback(
        self, *, tool: BaseTool, tool_context: ToolContext, error: Exception, **_: Any
    ) -> None:
        self._close_call(tool_context)
        # A bare BaseTool stands for a name that the model made up, which ADK answers itself.
        if type(tool) is not BaseTool:
            self._raised(tool_context, error)

    def _get_open_invocation_ids(self) -> list[str]:
        return [run.turn.invocation_id for run in self._runs.copy().values() if run.is_open]

    def _run(self, context: InvocationContext) -> Run:
        return self._runs.get(context.invocation_id) or self._start(context)

    def _start(self, context: InvocationContext) -> Run:
        invocation_id = context.invocation_id
        # ADK gives plugins no name for a Workflow at the root.
        agent = context.agent.name if context.agent else context.app_name
        if (call := self._call.get()) and call.is_open:
            run = Run(call.turn, agent, call.id)
        else:
            run = Run(RootTurn(self._sender, context.session, invocation_id), agent, None)
        # Events may follow the end, so the run is kept for as long as ADK keeps its context.
        self._runs[invocation_id] = run
        weakref.finalize(context, self._forget, invocation_id, run)
        run.is_wrapped = older.listen(lambda error: self._end(run, error))
        if task := asyncio.current_task():
            run.watch(task)
        run.start(_user_event(context))
        return run

    def _forget(self, invocation_id: str, run: Run) -> None:
        if self._runs.get(invocation_id) is run:  # a resumed run takes over the id
            del self._runs[invocation_id]

    def _end(self, run: Run, error: BaseException | None) -> None:
        with self._sender.drops.guard():
            if isinstance(error, GeneratorExit):
                # Callers commonly stop reading once they have the answer.
                stopped = asyncio.CancelledError("The caller stopped reading the run's events.")
                error = None if run.has_answered else stopped
            run.end(error)

    def _raised(self, context: CallbackContext, error: BaseException) -> None:
        with self._sender.drops.guard():
            run = self._runs.get(context.invocation_id)
            if run and isinstance(error, Exception):  # a cancelled tool is reported here too
                run.raised(_speaker(context), error)

    def _close_call(self, context: ToolContext) -> None:
        if (call := self._call.get()) and call.id == context.function_call_id:
            call.is_open = False


def _user_event(context: InvocationContext) -> Event | None:
    """ADK adds the user's message to the session before the run, and tells no plugin of it."""
    for event in context.session.events[-1:]:
        if event.author == "user" and event.invocation_id == context.invocation_id:
            return event
    return None


def _speaker(context: CallbackContext) -> Speaker:
    node_path = getattr(context, "node_path", None)  # ADK 1 has no nodes
    return Speaker(context.agent_name, context._invocation_context.branch, node_path)
