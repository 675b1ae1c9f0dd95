from collections.abc import Collection
from typing import Any

from studio.accounts.access import Action, token_may
from studio.accounts.credentials import token_of
from studio.accounts.models import Token
from turns.live.feeds import Feed
from turns.live.followers import Follower
from turns.store import cursors, stream
from turns.store.sql import fetch

FRAMES_AT_ONCE = 500


class EventFeed(Feed):
    cursor_at = staticmethod(cursors.end_of_seal)

    def read(self, cursor: int, seal: int) -> tuple[list[dict[str, Any]], int]:
        end = self.cursor_at(seal)
        frames = stream.frames_after(self.project_id, cursor, FRAMES_AT_ONCE, end)
        return frames, int(frames[-1]["cursor"]) if len(frames) == FRAMES_AT_ONCE else end

    @staticmethod
    def grounds(project_id: int, keys: Collection[str]) -> dict[str, str]:
        return dict(fetch.rows(Token, "digest role", project=project_id, digest__among=keys))


class EventStream(Follower):
    """A frame for each stored event."""

    feed_class = EventFeed

    def admit(self) -> tuple[int, str] | None:
        token = token_of(self.header("authorization"))
        return (token.project_id, token.digest) if token and token_may(token, Action.READ) else None
