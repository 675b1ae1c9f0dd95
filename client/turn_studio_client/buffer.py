"""The records that wait to be sent, within a limit in bytes. The caller does the locking."""

from collections import deque

from turn_studio_client.routes import Record

BATCH_BYTES = 2**20
BATCH_RECORDS = 500


class Buffer:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._waiting: deque[Record] = deque()
        self._waiting_bytes = 0
        self._taken = self._taken_bytes = 0

    def __len__(self) -> int:
        return len(self._waiting) + self._taken

    def add(self, record: Record) -> int:
        """Returns how many records were lost. The oldest go, since endings come last."""
        room = self._limit - self._taken_bytes - record.size
        if room < 0:
            return 1
        lost = 0
        while self._waiting_bytes > room:
            self._waiting_bytes -= self._waiting.popleft().size
            lost += 1
        self._waiting.append(record)
        self._waiting_bytes += record.size
        return lost

    def take(self) -> list[Record]:
        """The oldest records, which count against the limit until `release`."""
        batch: list[Record] = []
        while self._waiting and len(batch) < BATCH_RECORDS:
            if batch and self._taken_bytes + self._waiting[0].size > BATCH_BYTES:
                break
            batch.append(record := self._waiting.popleft())
            self._waiting_bytes -= record.size
            self._taken_bytes += record.size
        self._taken = len(batch)
        return batch

    def release(self) -> None:
        self._taken = self._taken_bytes = 0
