"""Which requests one server process takes, judged by their heads and by what it holds already."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from urllib.parse import unquote

from channels.db import DatabaseSyncToAsync
from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.backends.db import SessionStore
from django.http import parse_cookie
from django.urls import Resolver404, resolve

from studio import outages
from studio.accounts.credentials import token_of
from turns.api.auth import NO_TOKEN
from turns.api.intake import too_large
from turns.formats.reader_process import BUSY
from turns.record import limits

WINDOW_S = 5  # requests are counted over this long, so a burst passes
_ROUTES_THAT_TAKE_FILES = {
    "v1/<path:signal>",
    "api/public/otel/v1/<path:signal>",
    "api/v1/records",
    "api/v1/evals",
    "projects/<project>/import",
    "projects/<project>/evals",
}


@dataclass(slots=True)
class Head:
    target: bytes = b""
    headers: dict[bytes, Sequence[bytes]] = field(default_factory=dict)
    peer: str = ""
    _takes_files: bool | None = None  # looked up only for a body that needs it

    def header(self, name: bytes, joint: bytes = b",") -> str:
        return joint.join(self.headers.get(name, ())).decode("latin-1")

    @property
    def address(self) -> str:
        """The client's, as the outermost of the studio's own proxies saw it."""
        if not (proxies := settings.ALLAUTH_TRUSTED_PROXY_COUNT):
            return self.peer
        return self.header(b"X-Forwarded-For").split(",")[-proxies:][0].strip()[:64] or self.peer

    @property
    def takes_files(self) -> bool:
        if self._takes_files is None:
            try:
                route = resolve(unquote(self.target.partition(b"?")[0])).route
            except Resolver404:
                route = None
            self._takes_files = route in _ROUTES_THAT_TAKE_FILES
        return self._takes_files

    def room_to_decode(self, size: int) -> int:
        """The memory that a view needs for this body. Files wait for a place of their own."""
        is_exempt = size <= limits.SIGN_IN_BYTES or self.takes_files
        return 0 if is_exempt else size * (limits.DECODED_TIMES - 1)

    @property
    def body_limit(self) -> int:
        return limits.FILE_BODY_BYTES if self.takes_files else limits.BODY_BYTES


@dataclass(frozen=True, slots=True)
class Refusal:
    status: int
    cause: str
    retry_after: int = outages.RETRY_AFTER_S

    def answer(self, head: Head) -> bytes:
        """A whole response, in the form that the route's own errors take."""
        path, content_type = head.target.decode("latin-1"), head.header(b"Content-Type")
        response = outages.in_plain_words(self.cause, self.status, path, content_type)
        response["Content-Length"], response["Connection"] = len(response.content), "close"
        if self.status == 401:
            response["WWW-Authenticate"] = "Bearer"
        elif self.status in (429, 503):
            response["Retry-After"] = self.retry_after
        return f"HTTP/1.1 {self.status} {response.reason_phrase}\r\n".encode() + bytes(response)


class Load:
    """Only the event loop's thread touches it."""

    def __init__(self) -> None:
        self.held = 0  # bytes of bodies
        self.under_way: set[object] = set()
        self.long_reads: set[object] = set()
        self._requests: Counter[str] = Counter()
        self._window_ends = 0.0

    def against_head(self, head: Head, declared: int) -> Refusal | None:
        if (now := time.monotonic()) >= self._window_ends:
            self._requests, self._window_ends = Counter(), now + WINDOW_S
        self._requests[address := head.address] += 1
        if self._requests[address] > (rate := settings.REQUESTS_A_SECOND) * WINDOW_S:
            cause = f"this address has sent over {rate:,} requests a second; send this again"
            return Refusal(429, cause, math.ceil(self._window_ends - now))
        # A supervisor restarts a server whose `/healthz` fails, and a busy one needs no restart.
        if len(self.under_way) >= limits.REQUESTS_AT_ONCE and head.target != b"/healthz":
            return Refusal(503, BUSY)
        return self.against_body(head, declared) if declared else None

    def against_body(self, head: Head, size: int) -> Refusal | None:
        if size > limits.BODY_BYTES and size > head.body_limit:
            return Refusal(413, too_large(head.body_limit))
        return Refusal(503, BUSY) if self.held >= limits.HELD_BYTES else None

    def against_decoding(self, room: int) -> Refusal | None:
        is_full = room and self.held + room > limits.HELD_BYTES
        return Refusal(503, BUSY) if is_full else None

    def against_strangers(self, size: int) -> Refusal | None:
        """So that those with no token or sign-in can never use up the room of those with one."""
        if size > limits.BODY_BYTES:
            return Refusal(401, f"{NO_TOKEN}, or sign in")
        is_crowded = size > limits.SIGN_IN_BYTES and self.held >= limits.STRANGERS_BYTES
        return Refusal(503, BUSY) if is_crowded else None


@partial(DatabaseSyncToAsync, thread_sensitive=False)
def is_known(head: Head) -> bool:
    """Whether it carries a token or a sign-in. What that allows is still for the view to say."""
    session = parse_cookie(head.header(b"Cookie", b"; ")).get(settings.SESSION_COOKIE_NAME)
    token = token_of(head.header(b"Authorization"), allow_basic=True)
    return bool(token) or SESSION_KEY in SessionStore(session)
