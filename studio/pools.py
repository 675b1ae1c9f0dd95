"""Shares a few database connections among the many threads of a server or a worker."""

import atexit
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from django.db import InternalError, connection, connections
from django.db.backends.signals import connection_created

from studio import outages
from studio.sqlite.base import pooling

SERVER_CONNECTIONS = 32  # two servers and three workers fit in PostgreSQL's usual 100
WORKER_CONNECTIONS = 10
WAIT_S = 4  # a sender must have its 503 before it gives up, which OTLP's do after 10 s
WAIT_WHILE_AWAY_S = 0.25
RECONNECT_FOR_S = 1  # or the pool's pauses double, and outlast the outage by minutes
RENEW_EVERY_S = 1  # at most, so that a database that stays read-only is not stormed
CLOSE_WITHIN_S = 1

_is_pooled = False
_renewed = -math.inf


@contextmanager
def pooled(most: int) -> Iterator[None]:
    """`most` bounds the connections to PostgreSQL."""
    global _is_pooled
    _is_pooled = True
    if connection.vendor == "postgresql":
        connection.close()
        connection.settings_dict["OPTIONS"]["pool"] = {
            "min_size": 2,
            "max_size": most,
            "timeout": WAIT_S,
            "reconnect_timeout": RECONNECT_FOR_S,
            "reconnect_failed": _on_away,
        }
        connection_created.connect(_on_back)
        # Its finalizer would come too late to join its threads, and print a traceback.
        atexit.register(connection.pool.close, timeout=CLOSE_WITHIN_S)  # type: ignore[attr-defined]
        yield
    else:
        # While one connection stays open, SQLite does not fold its log in after every request.
        connection.ensure_connection()
        with pooling(connection.settings_dict):
            yield


def _on_away(pool: Any) -> None:
    """Requests, sockets and probes then fail at once, and do not queue up behind one another."""
    pool.timeout = WAIT_WHILE_AWAY_S


def _on_back(connection: Any, **_: Any) -> None:
    connection.pool.timeout = WAIT_S
    if _leaving_a_standby not in connection.execute_wrappers:
        connection.execute_wrappers.insert(0, _leaving_a_standby)  # Django pops from the end


def _leaving_a_standby(execute: Callable[..., Any], *statement: Any) -> Any:
    """Connections to a demoted primary pass every check, and only new ones find its successor."""
    global _renewed
    try:
        return execute(*statement)
    except InternalError as error:
        if outages.is_read_only(error) and time.monotonic() - _renewed > RENEW_EVERY_S:
            _renewed = time.monotonic()
            statement[-1]["connection"].pool.drain()
        raise


def give_back() -> None:
    """For a thread that will need no connection for a while. With no pool it keeps its own."""
    if _is_pooled:
        connections.close_all()
