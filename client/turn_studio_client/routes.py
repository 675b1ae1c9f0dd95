"""What the sender carries, and what it must know of each endpoint."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Route:
    path: str
    content_type: str
    join: Callable[[Sequence["Record"]], bytes]  # makes one request body of several records
    count_refused: Callable[[bytes], int]  # reads, from a reply of success, what was not kept


@dataclass(frozen=True, slots=True)
class Record:
    route: Route
    body: bytes
    envelope: bytes = b""  # records with the same one may share it in a request

    @property
    def size(self) -> int:
        return len(self.envelope) + len(self.body)
