"""Draws a live part once for all the viewers who would see the same in it.

A part is drawn for an audience, which has a role in one project and no name, session or cookies. So
a drawing can hold nothing of one person's or of another project's. A part that asks who is reading
is declined, and each browser then fetches its own.
"""

import asyncio
import contextvars
import io
import logging
import time
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

import msgspec
from asgiref.sync import ThreadSensitiveContext
from channels.db import database_sync_to_async
from django.core.exceptions import BadRequest, PermissionDenied, SuspiciousOperation
from django.core.handlers.wsgi import WSGIRequest
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import resolve
from django_htmx.middleware import HtmxDetails

from studio.accounts.access import Audience, Personal
from studio.middleware import viewer_time_zone
from turns import precedence
from turns.live.feeds import Feed
from turns.live.followers import Follower
from turns.live.frames import Frames

AT_ONCE = 2  # for each project
LEAST_REST_S = 0.1
REST_PER_DRAWING = 4  # so one part takes a fifth of the server's time
LONGEST_REST_S = 2  # one drawing that was held up must not leave the part stale long after
LARGEST_BYTES = 2**20

logger = logging.getLogger(__name__)


class Ask(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    part: str  # an element's id
    address: str  # the path and query that a browser would fetch it from
    zone: str = ""

    def declined(self) -> Frames:
        return Frames([{"part": self.part, "html": None}])


@dataclass(frozen=True, slots=True)
class View:
    """With the project, all that a drawing depends on."""

    ask: Ask
    role: str
    host: str


@dataclass(frozen=True, slots=True)
class Drawing:
    frames: Frames
    admitted: set[Follower] = field(default_factory=set)  # as found after it was drawn
    opened: set[str] = field(default_factory=set)  # root turns, for each receiver's audit trail


@dataclass(slots=True)
class _Series:
    """The drawings of one view."""

    coming: asyncio.Future[Drawing] | None = None  # not yet begun
    latest: tuple[int, asyncio.Future[Drawing]] | None = None  # with the seal that it began at
    task: asyncio.Task[None] | None = None


class Drawings:
    """Those of one project. How often a view is drawn does not depend on how many ask for it."""

    def __init__(self, feed: Feed) -> None:
        self._feed, self._places = feed, asyncio.Semaphore(AT_ONCE)
        self._series: dict[View, _Series] = {}

    async def of(self, view: View) -> Drawing:
        """One that shows every seal that the feed has told of."""
        series = self._series.setdefault(view, _Series())
        if series.latest and series.latest[0] == self._feed.head:
            return await asyncio.shield(series.latest[1])
        series.coming = series.coming or asyncio.get_running_loop().create_future()
        if not series.task:
            series.task = asyncio.create_task(
                self._keep(view, series), context=contextvars.Context()
            )
        return await asyncio.shield(series.coming)

    async def _keep(self, view: View, series: _Series) -> None:
        while coming := series.coming:
            async with self._places, ThreadSensitiveContext():
                series.coming, series.latest = None, (self._feed.head, coming)
                began, followers = time.monotonic(), list(self._feed.followers)
                try:
                    with precedence.reading():
                        coming.set_result(await self._draw(view, followers))
                except Exception as error:
                    logger.warning("Browsers will each fetch a part that failed: %r", error)
                    coming.set_result(Drawing(view.ask.declined()))
            rest = REST_PER_DRAWING * (time.monotonic() - began)
            await asyncio.sleep(min(max(rest, LEAST_REST_S), LONGEST_REST_S))
        del self._series[view]

    @database_sync_to_async
    def _draw(self, view: View, followers: list[Follower]) -> Drawing:
        audience = Audience(self._feed.project_id, view.role)
        html = _html(view, audience)
        if html is None or audience.was_asked_its_name:  # a template may swallow the exception
            return Drawing(view.ask.declined())
        frames = Frames([{"part": view.ask.part, "html": html}])
        return Drawing(frames, self._feed.still_admitted(followers), audience.opened)


def _html(view: View, audience: Audience) -> str | None:
    """None for anything but a page's plain success, which the browser has to meet for itself."""
    with suppress(Personal, Http404, PermissionDenied, BadRequest, SuspiciousOperation, ValueError):
        request = _request(view, audience)
        request.resolver_match = found = resolve(request.path_info)
        if getattr(found.func, "is_page", False):

            def call(request: HttpRequest) -> HttpResponse:
                return found.func(request, **found.kwargs)  # type: ignore[no-any-return]

            response = viewer_time_zone(call)(request)
            is_html = response.status_code == 200 and "text/html" in response["Content-Type"]
            if (
                is_html
                and isinstance(response, HttpResponse)
                and len(response.content) <= LARGEST_BYTES
            ):
                return response.text
    return None


def _request(view: View, audience: Audience) -> HttpRequest:
    address = urlsplit(view.ask.address)
    request = WSGIRequest(
        {
            "REQUEST_METHOD": "GET",
            "PATH_INFO": unquote(address.path, "latin-1"),
            "QUERY_STRING": address.query,
            "HTTP_HOST": view.host,
            "HTTP_HX_REQUEST": "true",
            "HTTP_HX_TARGET": view.ask.part,
            "wsgi.url_scheme": "http",  # behind TLS, pages take their origin from STUDIO_URL
            "wsgi.input": io.BytesIO(),
        }
    )
    request.COOKIES = {"zone": view.ask.zone}
    request.user, request.htmx = audience, HtmxDetails(request)  # type: ignore[assignment,attr-defined]
    return request
