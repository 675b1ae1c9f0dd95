"""Django's SQLite backend, with a pool.

Django closes a thread's connection after each request. On a new one, SQLite would read the schema
and prepare every statement again, which is a third of a short request's time.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import Empty, Full, LifoQueue
from typing import Any
from weakref import WeakSet

from django.db.backends.sqlite3 import base

_POOL = "POOL"  # in the database's settings; with none, connections are closed as usual
_IDLE_AT_MOST = 20


@contextmanager
def pooling(settings: dict[str, Any]) -> Iterator[None]:
    """Closes them all at the end, since only then does SQLite fold its log in and delete it."""
    pool = settings[_POOL] = LifoQueue[sqlite3.Connection](_IDLE_AT_MOST)
    try:
        yield
    finally:
        del settings[_POOL]
        with suppress(Empty):
            while True:
                pool.get_nowait().close()


class DatabaseWrapper(base.DatabaseWrapper):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._cursors: WeakSet[sqlite3.Cursor] = WeakSet()

    def get_new_connection(self, conn_params: Any) -> Any:
        if pool := self.settings_dict.get(_POOL):
            with suppress(Empty):
                return pool.get_nowait()
        return super().get_new_connection(conn_params)

    def create_cursor(self, name: Any = None) -> Any:
        self._cursors.add(cursor := super().create_cursor(name))
        return cursor

    def _close(self) -> None:
        # A cursor that was left half read would keep the next request in its snapshot.
        for cursor in list(self._cursors):
            cursor.close()
        self._cursors.clear()
        pool = self.settings_dict.get(_POOL)
        if pool and not (self.in_atomic_block or self.connection.in_transaction):
            with suppress(Full):
                pool.put_nowait(self.connection)
                return
        super()._close()  # type: ignore[misc]
