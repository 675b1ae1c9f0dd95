"""Reads the sessions in an ADK store: at first all their events, and then those that are new."""

from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from turns.formats import adk
from turns.formats.adk_split import EventSplitter
from turns.formats.databases.adk_rows import event_of
from turns.formats.databases.tables import Bookmark, Database, Row, object_in, place_of, text
from turns.formats.databases.times import stamp_of, writers_offset
from turns.formats.entries import Draft, Refusal, Unreadable
from turns.formats.shapes import shaped
from turns.record.content import short_digest
from turns.record.events import USER

_KEY = ("app_name", "user_id", "session_id")


@dataclass(slots=True)
class _Session:
    app: str
    user: str
    id: str
    # Only some layouts index events by session, so their rowids are gathered in one pass.
    rowids: array[int] = field(default_factory=lambda: array("q"))
    offset: int | None = None  # kept once found, so that an event's time never changes
    state_digest: str = ""  # of the last state passed on

    @property
    def names(self) -> dict[str, Any]:
        return {"id": self.id, "appName": self.app, "userId": self.user}


class AdkStore:
    def __init__(self) -> None:
        self.bookmark = Bookmark("events", ("id", *_KEY))
        self._sessions: dict[tuple[str, ...], _Session] = {}
        self._offset = 0  # the last one found, for a session that gives no evidence

    @staticmethod
    def fits(database: Database) -> bool:
        columns = set(database.columns("events"))
        has_body = "event_data" in columns or {"author", "content"} <= columns
        return has_body and {"id", *_KEY} <= columns

    def read(self, database: Database) -> Iterator[Draft | Refusal]:
        already_read: dict[tuple[str, ...], int] = {}
        for row in self.bookmark.new_rows(database):
            key = tuple(text(row[name]) for name in _KEY)
            if key not in self._sessions:
                self._sessions[key] = _Session(key[0], key[1], key[2])
            already_read.setdefault(key, len(self._sessions[key].rowids))
            self._sessions[key].rowids.append(row["rowid"])
        for key, count in already_read.items():
            session = self._sessions[key]
            own = database.find("sessions", app_name=key[0], user_id=key[1], id=key[2])
            if session.offset is None:
                self._find_offset(database, session, own or {})
            # Only the call that it answers may tie a user's reply to its turn.
            if count and _has_reply(database, session.rowids[count:]):
                count = 0
            yield from _events(database, session, session.rowids[count:])
            if own:
                yield from _state(database, session, own)

    def _find_offset(self, database: Database, session: _Session, own: Row) -> None:
        first, last = (
            (database.find("events", rowid=session.rowids[at]) or {}).get("timestamp")
            for at in (0, -1)
        )
        found = writers_offset(first, last, own.get("create_time"), own.get("update_time"))
        session.offset = self._offset = self._offset if found is None else found


def _rows(database: Database, rowids: Sequence[int]) -> Iterator[Row]:
    return filter(None, (database.find("events", rowid=rowid) for rowid in rowids))


def _events(
    database: Database, session: _Session, rowids: Sequence[int]
) -> Iterator[Draft | Refusal]:
    splitter = EventSplitter(session.names)
    for row in _rows(database, rowids):
        if tuple(text(row[name]) for name in _KEY) != (session.app, session.user, session.id):
            continue  # the event was deleted, and its rowid given to another
        place = place_of("events", row)
        try:
            yield from splitter.add(place, event_of(row, session.offset or 0))
        except Unreadable as error:
            yield Refusal(place, str(error))
    yield from splitter.finish()


def _has_reply(database: Database, rowids: Sequence[int]) -> bool:
    for row in _rows(database, rowids):
        try:
            event = shaped(event_of(row, 0), adk.AdkEvent)
        except Unreadable:
            continue
        if event.author == USER and any(part.function_response for part in event.content.parts):
            return True
    return False


def _state(database: Database, session: _Session, own: Row) -> Iterator[Draft | Refusal]:
    """The state as ADK's API gives it, with the app's and the user's keys under their prefixes."""
    app = database.find("app_states", app_name=session.app)
    user = database.find("user_states", app_name=session.app, user_id=session.user)
    state: dict[str, Any] = {}
    for table, prefix, row in (
        ("sessions", "", own),
        ("app_states", "app:", app),
        ("user_states", "user:", user),
    ):
        try:
            state |= {prefix + name: value for name, value in object_in(row or {}, "state").items()}
        except Unreadable as error:
            yield Refusal(place_of(table, row or {}), str(error))
    earlier, session.state_digest = session.state_digest, short_digest(ascii(state).encode())
    if not state or session.state_digest == earlier:
        return
    place = place_of("sessions", own)
    try:
        updated = stamp_of(own.get("update_time"))
    except Unreadable as error:
        yield Refusal(place, f"update_time: {error}")
    else:
        head = session.names | {"state": state, "lastUpdateTime": updated}
        yield Draft.of(adk.FORMAT, place, {"session": head})
