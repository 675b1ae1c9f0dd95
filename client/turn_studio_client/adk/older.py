"""Before 2.5, ADK tells a plugin nothing sure of how a run ended.

There, `Runner.run_async` is wrapped to see the ending. Events and exceptions pass unchanged.
"""

import functools
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from contextvars import ContextVar
from typing import Any

from google.adk.events import Event
from google.adk.plugins import BasePlugin
from google.adk.runners import Runner

Listener = Callable[[BaseException | None], None]

_listeners: ContextVar[list[Listener] | None] = ContextVar("ending listeners", default=None)


def listen(listener: Listener) -> bool:
    """Asks to hear how the run that is starting ends. False if ADK's callbacks must tell."""
    listeners = _listeners.get()
    if listeners is not None:
        listeners.append(listener)
    return listeners is not None


@functools.cache
def wrap_runner_if_needed() -> None:
    if hasattr(BasePlugin, "on_run_error_callback"):
        return
    original = Runner.run_async

    @functools.wraps(original)
    async def run_async(runner: Runner, **arguments: Any) -> AsyncGenerator[Event, None]:
        listeners: list[Listener] = []
        _listeners.set(listeners)
        ending = None
        try:
            async with aclosing(original(runner, **arguments)) as events:
                async for event in events:
                    _listeners.set(None)  # a generator shares its caller's context
                    yield event
        except BaseException as error:
            ending = error
            raise
        finally:
            _listeners.set(None)
            while listeners:
                listeners.pop()(ending)
            del ending  # its traceback holds this frame

    Runner.run_async = run_async  # type: ignore[method-assign,assignment]
