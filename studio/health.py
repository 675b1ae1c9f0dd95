"""Probes for load balancers. Open to all, so they name what is missing and no more."""

import shutil
import threading

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import Error, connection
from django.http import HttpRequest, JsonResponse
from django.views.decorators.http import require_http_methods
lazy import redis

from studio import outages

LEAST_FREE_BYTES = 2**20

stopping = threading.Event()  # set when the server is told to stop

_probe = require_http_methods(["GET", "HEAD", "OPTIONS"])


@login_not_required
@_probe
def alive(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"alive": True})


@login_not_required
@_probe
def ready(request: HttpRequest) -> JsonResponse:
    checks = {
        "database": _database_answers(),
        "redis": not redis_fault(),
        "disk": _has_space(),
    }
    missing = [name for name, answers in checks.items() if not answers]
    is_stopping = stopping.is_set()
    is_ready = not (missing or is_stopping)
    body = {"ready": is_ready, "missing": missing, "stopping": is_stopping}
    return JsonResponse(body, status=200 if is_ready else 503)


def _database_answers() -> bool:
    try:
        connection.cursor().execute("SELECT 1")
    except Error:
        return False
    return True


def redis_fault() -> str:
    """In one line with no password, or nothing if Redis answers or is not used."""
    if not settings.REDIS_URL:
        return ""
    try:
        with redis.Redis.from_url(settings.REDIS_URL, socket_timeout=2) as client:
            client.ping()
    except (redis.RedisError, TypeError) as error:  # the latter for an option that it does not know
        return f"the Redis of REDIS_URL cannot be used: {' '.join(str(error).split())}"
    return ""


def _has_space() -> bool:
    """PostgreSQL's disk, a quota and the temporary folder are known only by a write that fails."""
    if outages.was_full_lately():
        return False
    return not settings.EMBEDDED or shutil.disk_usage(settings.STUDIO_HOME).free >= LEAST_FREE_BYTES
