"""Gathers the partial events of one run into the text of each reply so far."""

from google.adk.events import Event

from turn_studio_client.adk import wire
from turn_studio_client.adk.turn import RootTurn


class Streams:
    def __init__(self, turn: RootTurn) -> None:
        self._turn = turn
        self._pieces: dict[str, list[str]] = {}  # by author

    def add(self, event: Event) -> None:
        parts = event.content.parts if event.content else None
        new = [part.text for part in parts or [] if part.text and not part.thought]
        if not new:
            return
        pieces = self._pieces.setdefault(event.author, [])
        pieces += new
        names = {"invocationId": self._turn.invocation_id, "author": event.author}
        # Joined only when it is sent, so a long reply does not cost its length for each piece.
        self._turn.sender.stream(
            (self, event.author), lambda: wire.encode({**names, "text": "".join(pieces)})
        )

    def end(self, author: str) -> None:
        if self._pieces.pop(author, None):
            self._turn.sender.end_stream((self, author))

    def end_all(self) -> None:
        for author in list(self._pieces):
            self.end(author)
