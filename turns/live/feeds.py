"""Reads what is new in a project once, and writes it to all the sockets that follow it."""

import asyncio
import contextvars
import logging
import time
from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping
from typing import Any

from asgiref.sync import ThreadSensitiveContext
from channels.db import database_sync_to_async

from studio import outages
from turns import precedence
from turns.live import watcher
from turns.live.frames import Frames
from turns.store import seals
lazy from turns.live.followers import Follower

NO_LONGER_ADMITTED = 4403
CATCH_UP_S = 0.02  # of each round go to those who are behind the rest
REST_S = 0.00015  # for each follower, after a round: with many, commits gather into fewer writes
LONGEST_REST_S = 0.1

logger = logging.getLogger(__name__)
_feeds: dict[tuple[type[Feed], int], Feed] = {}


class Feed:
    """One for each kind of socket and project, for as long as anybody follows it.

    Nothing is queued for a follower. It has a cursor, those with the same cursor share a read, and
    one whose client has stopped reading is passed over until it reads again.
    """

    def __init__(self, project_id: int) -> None:
        self.project_id, self.head = project_id, 0
        self.followers: set[Follower] = set()
        self._woken, self._may_have_grown = asyncio.Event(), True
        self._transient: dict[Hashable, dict[str, Any]] = {}
        watcher.start()
        watcher.listeners[project_id].add(self.hear)
        self._task = asyncio.create_task(self._run(), context=contextvars.Context())

    @staticmethod
    def cursor_at(seal: int) -> int:
        """The cursor of someone who has seen everything up to a seal."""
        raise NotImplementedError

    def read(self, cursor: int, seal: int) -> tuple[list[dict[str, Any]], int]:
        """Frames that follow a cursor, up to a seal at most, and the cursor that they lead to."""
        raise NotImplementedError

    @staticmethod
    def grounds(project_id: int, keys: Collection[Any]) -> Mapping[Any, Hashable]:
        """What the access of each token or session rests on now, in a fixed number of queries."""
        raise NotImplementedError

    @classmethod
    def join(cls, project_id: int, follower: Follower) -> Feed:
        if not (feed := _feeds.get((cls, project_id))):
            feed = _feeds[cls, project_id] = cls(project_id)
        feed.followers.add(follower)
        feed._may_have_grown = True  # the follower may know of a seal that the feed does not
        feed.wake()
        return feed

    def leave(self, follower: Follower) -> None:
        self.followers.discard(follower)
        if not self.followers and _feeds.get(key := (type(self), self.project_id)) is self:
            del _feeds[key]
            watcher.listeners[self.project_id].discard(self.hear)
            self.wake()

    def wake(self) -> None:
        self._woken.set()

    def hear(self, hint: watcher.Hint) -> None:
        if hint["type"] == "sealed" and hint["seal"] > self.head:
            self._may_have_grown = True
            self.wake()

    def pass_on(self, name: Hashable, frame: dict[str, Any]) -> None:
        """Sends a frame that has no cursor, in place of any by this name that is still waiting."""
        self._transient[name] = frame
        self.wake()

    def still_admitted(self, followers: Collection[Follower]) -> set[Follower]:
        """Ask after reading what they are to get, so that nothing from after a loss is sent."""
        now = self.grounds(self.project_id, {each.admission.key for each in followers})
        return {each for each in followers if now.get(each.admission.key) == each.admission.grounds}

    async def _run(self) -> None:
        async with ThreadSensitiveContext():  # a thread of its own
            while self.followers:
                self._woken.clear()
                try:
                    with precedence.reading():
                        await self._round()
                except Exception as error:
                    logger.warning("Closing sockets, whose clients can resume by cursor: %r", error)
                    await self._close(set(self.followers), outages.TRY_AGAIN)
                await asyncio.sleep(min(REST_S * len(self.followers), LONGEST_REST_S))
                await self._woken.wait()

    async def _round(self) -> None:
        transient, self._transient = self._transient, {}
        if self._may_have_grown:
            self._may_have_grown = False
            self.head = await database_sync_to_async(seals.head)(self.project_id)
        end, behind = self.cursor_at(self.head), defaultdict(list)
        for follower in self.followers:
            if follower.cursor < end and not follower.is_stalled:
                behind[follower.cursor].append(follower)
        deadline = None
        for cursor in sorted(behind, reverse=True):
            if deadline and time.monotonic() > deadline:
                self.wake()
                break
            if await self._advance(behind[cursor], cursor) < end:
                self.wake()
            deadline = deadline or time.monotonic() + CATCH_UP_S
        if transient:
            frames = Frames(transient.values())
            for follower in list(self.followers):
                if follower.cursor >= end and not follower.is_stalled:
                    await follower.deliver(frames)

    async def _advance(self, group: list[Follower], cursor: int) -> int:
        """Every loss of access is sealed, so it comes to be checked here, in each process."""

        def read() -> tuple[Frames, int, set[Follower]]:
            values, reached = self.read(cursor, self.head)
            return Frames(values), reached, self.still_admitted(group)

        frames, reached, admitted = await database_sync_to_async(read)()
        await self._close(set(group) - admitted, NO_LONGER_ADMITTED)
        for follower in admitted & self.followers:
            follower.cursor = reached
            await follower.deliver(frames)
        return reached

    async def _close(self, followers: set[Follower], code: int) -> None:
        for follower in followers & self.followers:
            self.leave(follower)
            await follower.close(code)
