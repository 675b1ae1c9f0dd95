"""Tells the studio's own pages from other sites', where CSRF tokens do not apply."""

from django.conf import settings


def is_foreign(origin: str, host: str) -> bool:
    """Only a browser names an origin. `host` is the request's, and must have been validated."""
    return origin not in ("", settings.STUDIO_URL) and origin.partition("://")[2] != host
