from collections.abc import Callable
from contextlib import suppress
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

Handler = Callable[[HttpRequest], HttpResponse]


def content_security_policy(get_response: Handler) -> Handler:
    """Nothing inline runs, and nothing loads from another host."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response.headers.setdefault("Content-Security-Policy", settings.CONTENT_SECURITY_POLICY)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    return middleware


def viewer_time_zone(get_response: Handler) -> Handler:
    """Shows times in the zone that the viewer's browser has put in a cookie."""

    def middleware(request: HttpRequest) -> HttpResponse:
        zone = None
        with suppress(KeyError, ValueError, OSError, ZoneInfoNotFoundError):
            zone = ZoneInfo(request.COOKIES["zone"])
        with timezone.override(zone):
            return get_response(request)

    return middleware
