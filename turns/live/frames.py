"""Frames that are encoded once, however many sockets they go to."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol

import msgspec


class Frames:
    def __init__(self, values: Iterable[dict[str, Any]]) -> None:
        self.texts = [msgspec.json.encode(value) for value in values]
        self.wire: bytes | None = None  # the first outlet to write them leaves their bytes here


class Outlet(Protocol):
    """A socket's way out, under `serve`."""

    is_stalled: bool  # its client has not taken what was written, so write no more
    on_drained: Callable[[], None]

    def write(self, frames: Frames) -> None: ...
