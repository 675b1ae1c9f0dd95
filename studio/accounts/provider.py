"""The studio's OpenID Connect provider, if it has one. Its code loads slowly, so on first use."""

from typing import Any

from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse

lazy from studio.accounts import oidc


def start(request: HttpRequest, next_url: str | None = None, **purpose: Any) -> HttpResponse:
    if not settings.OIDC_NAME:
        raise Http404
    return oidc.start(request, next_url, **purpose)


def finish(request: HttpRequest) -> HttpResponse:
    if not settings.OIDC_NAME:
        raise Http404
    return oidc.finish(request)
