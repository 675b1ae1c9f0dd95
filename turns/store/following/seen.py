from turns.formats.entries import Draft


class Seen:
    """The drafts passed on so far. Sent again as live, an old turn would seem to be running."""

    def __init__(self) -> None:
        self._hashes: set[int] = set()

    def is_new(self, draft: Draft) -> bool:
        """True only the first time."""
        count = len(self._hashes)
        self._hashes.add(hash((draft.format, draft.payload)))
        return len(self._hashes) > count
