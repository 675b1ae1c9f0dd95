"""Reads variables for the settings. A refusal never repeats a value, which may hold a password."""

import math
import os
from contextlib import suppress
from typing import Any
from urllib.parse import SplitResult, parse_qs, urlsplit

import dj_database_url
from django.core.exceptions import ImproperlyConfigured

# By the system's defaults, a connection to a machine that is gone hangs for 15 minutes or 2 hours.
_CONNECTING = {
    "connect_timeout": 5,
    "keepalives_idle": 15,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
}
# psycopg's number for it. At any other level, a writer that has waited for the chain's lock fails.
_READ_COMMITTED = 2


def seconds(name: str, default: float, least: float = 0) -> float:
    with suppress(ValueError):
        if least <= (found := float(os.environ.get(name) or default)) < math.inf:
            return found
    raise ImproperlyConfigured(f"{name} must be a number of seconds, from {least} up")


def count(name: str, default: int) -> int:
    if not (text := os.environ.get(name) or str(default)).isdecimal() or not int(text):
        raise ImproperlyConfigured(f"{name} must be a whole number from 1 up")
    return int(text)


def studio_url() -> str:
    if not (url := os.environ.get("STUDIO_URL", "").rstrip("/")):
        return ""
    with suppress(ValueError):
        parts = _parts(url)
        is_plain = "@" not in url and url == f"{parts.scheme}://{parts.netloc}"
        if parts.scheme in ("http", "https") and parts.hostname and is_plain:
            return url
    raise ImproperlyConfigured("STUDIO_URL must look like https://studio.example.com")


def database(url: str) -> dict[str, Any]:
    _check_service("DATABASE_URL", url, "postgresql", "postgres")
    found: dict[str, Any] = dict(dj_database_url.parse(url, conn_health_checks=True))
    if not 0 < len(found["NAME"]) < 64:
        raise ImproperlyConfigured("DATABASE_URL must end with the database's name, as in /studio")
    found["OPTIONS"] = _CONNECTING | found.get("OPTIONS", {}) | {"isolation_level": _READ_COMMITTED}
    return found


def channel_layer(redis_url: str) -> dict[str, Any]:
    if not redis_url:
        # A message or a membership that expires, as while a laptop sleeps, ends all hints for good.
        never = {"expiry": 10**9, "group_expiry": 10**9}
        return {"BACKEND": "channels.layers.InMemoryChannelLayer", "CONFIG": never}
    # Redis publishes across its databases, so the number goes in the names.
    number = int(urlsplit(redis_url).path.lstrip("/") or 0)
    return {
        # The other Redis layer blocks for as long as redis-py's read timeout, and fails when idle.
        "BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer",
        "CONFIG": {"hosts": [redis_url], "prefix": f"turn-studio.{number}."},
    }


def redis_url() -> str:
    if url := os.environ.get("REDIS_URL", ""):
        parts = _check_service("REDIS_URL", url, "redis", "rediss")
        if any(parts.scheme == "redis" or name[:4] != "ssl_" for name in parse_qs(parts.query)):
            raise ImproperlyConfigured("REDIS_URL takes no options but ssl_*, with rediss://")
        if (number := parts.path.lstrip("/")) and not number.isdecimal():
            raise ImproperlyConfigured("REDIS_URL may end only with a database's number, as in /0")
    return url


def _check_service(name: str, url: str, *schemes: str) -> SplitResult:
    if not url.startswith(tuple(f"{scheme}://" for scheme in schemes)):
        raise ImproperlyConfigured(f"{name} must begin with {schemes[0]}://")
    with suppress(ValueError):
        # Otherwise a piece of the password would be taken for the host, and shown in errors.
        if "@" not in (parts := _parts(url)).path + parts.query + parts.fragment:
            return parts
    raise ImproperlyConfigured(
        f"{name} is no URL: check its port, and percent-encode any / ? # [ ] @ in its password"
    )


def _parts(url: str) -> SplitResult:
    parts = urlsplit(url)
    if parts.port == 0 or any(each.isspace() for each in parts.hostname or ""):
        raise ValueError  # as `port` does by itself for anything but a number
    return parts
