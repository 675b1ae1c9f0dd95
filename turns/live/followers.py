"""What every socket has in common: it is checked, and then follows a project's feed by cursor."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from channels.consumer import get_handler_name
from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncWebsocketConsumer
from django.conf import settings
from django.http import QueryDict
from django.http.request import split_domain_port, validate_host

from studio.origins import is_foreign
from turns.live.feeds import Feed
from turns.live.frames import Frames, Outlet
from turns.store import cursors, seals
from turns.store.sql.snapshot import snapshot

BAD_CURSOR = 4400


@dataclass(frozen=True, slots=True)
class Admission:
    project_id: int
    key: Hashable  # names the token or the session
    grounds: Any  # as the feed gave them; the socket ends when they change


class Follower(AsyncWebsocketConsumer):
    """Follows one project. By itself it admits nobody."""

    channel_layer_alias = ""  # the watcher holds the one subscription of this process
    feed_class: type[Feed]
    admission: Admission
    cursor: int
    feed: Feed | None = None
    _outlet: Outlet | None = None  # None under a server that speaks only plain ASGI

    def admit(self) -> tuple[int, Hashable] | None:
        """The project that the caller may read through this socket, and the caller's key."""
        return None

    def header(self, name: str) -> str:
        return dict(self.scope["headers"]).get(name.encode(), b"").decode("latin-1")

    def parameter(self, name: str) -> str:
        return QueryDict(self.scope["query_string"]).get(name, "")

    @property
    def is_stalled(self) -> bool:
        return self._outlet is not None and self._outlet.is_stalled

    async def deliver(self, frames: Frames) -> None:
        if self._outlet:
            self._outlet.write(frames)
        else:
            for text in frames.texts:
                await self.send(text.decode())

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:  # however the socket ended, which `disconnect` alone would not cover
            if self.feed:
                self.feed.leave(self)

    async def dispatch(self, message: Any) -> None:
        """Channels would first wait, for each message, for the thread that admits sockets."""
        await getattr(self, get_handler_name(message))(message)

    async def websocket_connect(self, message: Any) -> None:
        self._outlet = message.get("outlet")
        if not self._is_for_us() or (head := await self._admitted_at()) is None:
            await self.close()
            return
        await self.accept()
        end = self.feed_class.cursor_at(head)
        try:
            self.cursor = cursors.parse(self.parameter("cursor") or str(end))
            if self.cursor > end:
                raise ValueError("the cursor lies ahead of this project's record")
        except ValueError as error:
            # Daphne sends no reason with a close, so the cause goes in a frame.
            await self.deliver(Frames([{"error": str(error)}]))
            await self.close(BAD_CURSOR)
            return
        self.feed = self.feed_class.join(self.admission.project_id, self)
        if self._outlet:
            self._outlet.on_drained = self.feed.wake

    @database_sync_to_async
    def _admitted_at(self) -> int | None:
        """The project's newest seal, if the caller is admitted."""
        with snapshot():
            if not (found := self.admit()):
                return None
            project_id, key = found
            grounds = self.feed_class.grounds(project_id, [key])[key]
            self.admission = Admission(project_id, key, grounds)
            return seals.head(project_id)

    def _is_for_us(self) -> bool:
        """The host must be ours, and so must the origin if a browser names one."""
        host, origin = self.header("host"), self.header("origin")
        if not validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS):
            return False
        return not is_foreign(origin, host)
