import asyncio
from collections.abc import Collection, Hashable
from contextlib import suppress
from typing import Any

import msgspec
from django.contrib.sessions.models import Session
from django.utils import timezone

from studio.accounts.access import Action, projects_where, standings
from studio.accounts.signing_in import signed_in_now
from turns.live.feeds import Feed
from turns.live.followers import Follower
from turns.live.frames import Frames
from turns.live.watcher import Hint
from turns.record import limits
from turns.store import stream
from turns.store.audit import openings
from turns.web.drawings import Ask, Drawings, View

BAD_MESSAGE = 4422

SignIn = tuple[str, int]  # a session's key, and its user's id


class PageFeed(Feed):
    def __init__(self, project_id: int) -> None:
        super().__init__(project_id)
        self.drawings = Drawings(self)

    @staticmethod
    def cursor_at(seal: int) -> int:
        return seal

    def read(self, cursor: int, seal: int) -> tuple[list[dict[str, Any]], int]:
        touched = stream.touched(self.project_id, cursor)
        return [{"cursor": str(seal), "touched": touched}], seal

    @staticmethod
    def grounds(project_id: int, keys: Collection[SignIn]) -> dict[SignIn, Hashable]:
        """With another role, the page has to be drawn anew, so that ends its socket too."""
        sessions = Session.objects.filter(session_key__among=[session for session, _ in keys])
        current = set(sessions.filter(expire_date__gt=timezone.now()).values_list("pk", flat=True))
        people = standings(project_id, {user for _, user in keys})
        return {key: people[key[1]] for key in keys if key[0] in current and key[1] in people}

    def hear(self, hint: Hint) -> None:
        super().hear(hint)
        if hint["type"] == "streamed":
            streamed = {name: hint[name] for name in ("turn", "author", "text")}
            self.pass_on((hint["turn"], hint["author"]), {"streamed": streamed})


class PageUpdates(Follower):
    """Tells a page which turns and threads have changed, and gives it the parts it asks for."""

    feed_class = PageFeed
    feed: PageFeed | None = None

    def __init__(self) -> None:
        super().__init__()
        self._answers: set[asyncio.Task[None]] = set()

    def admit(self) -> tuple[int, SignIn] | None:
        # A cookie goes with any site's request, so it counts only beside our own origin.
        if not self.header("origin"):
            return None
        person = signed_in_now(session := self.scope["session"].session_key)
        name, readable = self.parameter("project"), projects_where(person, Action.READ)
        if not (project := next((each for each in readable if each.name == name), None)):
            return None
        assert session and person.pk
        self._name = person.get_username()
        return project.id, (session, person.pk)

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        ask = None
        with suppress(msgspec.DecodeError):
            ask = msgspec.json.decode(text_data or "", type=Ask)
        if not ask:
            await self.deliver(Frames([{"error": "a message must name a part and its address"}]))
            await self.close(BAD_MESSAGE)
        elif len(self._answers) >= limits.SOCKET_PARTS_AT_ONCE:
            await self.deliver(ask.declined())
        else:
            self._answers.add(answer := asyncio.create_task(self._answer(ask)))
            answer.add_done_callback(self._answers.discard)

    async def _answer(self, ask: Ask) -> None:
        if not self.feed or self not in self.feed.followers:
            return
        role = self.admission.grounds.role
        drawing = await self.feed.drawings.of(View(ask, role, self.header("host")))
        if self not in drawing.admitted:
            await self.deliver(ask.declined())
            return
        for root_id in drawing.opened:
            openings.note(self.admission.project_id, self._name, root_id)
        await self.deliver(drawing.frames)
