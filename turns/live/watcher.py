"""The server's background work: passing hints on to its sockets, and noticing what hints miss."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable
from typing import Any

from channels.db import database_sync_to_async
from channels.layers import get_channel_layer
from django.conf import settings

from turns.live import hints
from turns.models import Chain
from turns.store.audit import openings
from turns.store.commits.silence import record_silences
from turns.store.sql import fetch

Hint = dict[str, Any]

logger = logging.getLogger(__name__)

# By project, what to call with each hint. Sockets hold no subscription, so they outlive Redis.
listeners: dict[int, set[Callable[[Hint], None]]] = defaultdict(set)
_tasks: list[asyncio.Task[None]] = []


def start() -> None:
    """Call it on the server's loop. Further calls do nothing."""
    if _tasks:
        return
    hints.server_loop = asyncio.get_running_loop()
    # On a thread of its own, so that sockets do not wait while it waits to write.
    sweep = database_sync_to_async(record_silences, thread_sensitive=False)
    chores = [
        (_relay_hints, 5.0),
        (_tail_seals, 2 if settings.REDIS_URL else 0.1),
        (sweep, min(30, max(0.2, settings.SILENCE_S / 4))),
        (database_sync_to_async(openings.write, thread_sensitive=False), openings.WRITTEN_EVERY_S),
    ]
    _tasks.extend(asyncio.create_task(_repeat(*chore)) for chore in chores)


async def _repeat(work: Callable[[], Awaitable[Any]], seconds: float) -> None:
    while True:
        try:
            await work()
        except Exception as error:
            logger.warning("Background work failed and will be tried again: %r", error)
        await asyncio.sleep(seconds)


def _tell(hint: Hint) -> None:
    for listener in listeners.get(hint["project"], ()):
        listener(hint)


async def _relay_hints() -> None:
    layer = get_channel_layer()
    assert layer
    channel = await layer.new_channel()
    await layer.group_add(hints.GROUP, channel)
    while True:
        _tell(dict(await layer.receive(channel)))


async def _tail_seals() -> None:
    if watched := [project_id for project_id, found in listeners.items() if found]:
        for project_id, seal in await _heads(watched):
            _tell({"type": "sealed", "project": project_id, "seal": seal})


@database_sync_to_async
def _heads(project_ids: list[int]) -> list[tuple[int, int]]:
    return fetch.rows(Chain, "project seals", project__among=project_ids)
