"""Sorts the events of an ADK session, array or stream into one draft for each turn."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from turns.formats import adk
from turns.formats.entries import Draft, Refusal, Unreadable, masked_json
from turns.formats.shapes import fields, nanoseconds, plain, shaped
from turns.formats.splitters import CHARS_PER_RECORD, Splitter
from turns.record.content import short_digest
from turns.record.events import USER
from turns.record.identity import is_unique

EVENTS_HELD = 1000  # a long file's finished turns are passed on once this many events wait

_ERROR_FRAME = {"error", "errordetails"}
_EVENT_MARKS = {"content", "actions", "invocationid", "errorcode"}


def is_event(members: dict[str, Any]) -> bool:
    return "author" in members and not _EVENT_MARKS.isdisjoint(members)


def is_session(members: dict[str, Any]) -> bool:
    return "events" in members or {"appname", "userid", "id"} <= members.keys()


def split_session(place: str, document: dict[str, Any]) -> Iterator[Draft | Refusal]:
    head = {name: value for name, value in document.items() if plain(name) != "events"}
    session, events = shaped(head, adk.Session), fields(document).get("events", [])
    nanoseconds(session.last_update_time)
    if not isinstance(events, list):
        raise Unreadable("the session's events are not an array")
    if not events:
        raise Unreadable("the session holds no events; ADK leaves them out when it lists sessions")
    named = {
        name: value for name, value in head.items() if plain(name) in ("id", "appname", "userid")
    }
    splitter = EventSplitter(named)
    for index, event in enumerate(events):
        where = f"{place}, events[{index}]"
        try:
            if not is_event(fields(event)):
                raise Unreadable("not an ADK event: it needs an author, and content or actions")
            yield from splitter.add(where, event)
        except Unreadable as error:
            yield Refusal(where, str(error))
    yield from splitter.finish()
    if session.state:
        yield Draft.of(adk.FORMAT, place, {"session": head, **splitter.file_name})


@dataclass(slots=True)
class _Group:
    place: str
    opens: str | None
    has_request: bool = False
    has_invocation: bool = False
    events: list[dict[str, Any]] = field(default_factory=list)
    fragments: dict[str, dict[str, Any]] = field(default_factory=dict)  # by author


class EventSplitter:
    def __init__(self, session: dict[str, Any] | None = None) -> None:
        self.session = {"session": session} if session else {}
        self.needs_file_name = not fields(session).get("id")
        self.file_name: dict[str, str] = {}
        self.chain: str | None = None  # set where only their content tells these turns from others
        self.requests = self.held = 0
        self.groups: list[_Group] = []
        self.by_invocation: dict[str, _Group] = {}
        self.by_call: dict[str, _Group] = {}
        self.last: _Group | None = None

    def takes_error(self, members: dict[str, Any]) -> bool:
        """Whether this is the frame with which a server breaks off the stream read so far."""
        is_frame = isinstance(members.get("error"), str) and members.keys() <= _ERROR_FRAME
        return is_frame and self.last is not None

    def add(self, place: str, sent: dict[str, Any]) -> Iterator[Draft]:
        event = shaped(sent, adk.AdkEvent)
        time = nanoseconds(event.timestamp or event.error_details.timestamp)
        if self.needs_file_name:
            self._name_file(event, time)
        group = self._group_of(event)
        if group is None:
            if self.held >= EVENTS_HELD:
                yield from self.finish()
            group = self._open(place, event)
        self.last = group
        self.held += 1
        group.has_request |= event.is_request
        if event.invocation_id:
            self.by_invocation[event.invocation_id] = group
            group.has_invocation = True
        for part in event.content.parts:
            if part.function_call and part.function_call.id:
                self.by_call[part.function_call.id] = group
        if event.partial:
            # Streamed text is not stored: a secret split across fragments could not be masked.
            sent = {name: value for name, value in sent.items() if not _is_streamed(name)}
        if event.partial and not event.error_code:
            group.fragments[event.author] = sent
        else:
            group.fragments.pop(event.author, None)
            group.events.append(sent)

    def finish(self) -> Iterator[Draft]:
        for group in self.groups:
            events = [*group.events, *group.fragments.values()]
            opens = group.opens
            if self.chain is not None:
                opens = self.chain = short_digest(self.chain.encode() + masked_json(events))
                self.file_name.setdefault("file", self.chain)
            named = {"opens": opens} if opens else {}
            entry = {**self.session, **self.file_name, **named, "events": events}
            yield Draft.of(adk.FORMAT, group.place, entry)
        self.groups, self.by_invocation, self.by_call, self.last, self.held = [], {}, {}, None, 0

    def _name_file(self, first: adk.AdkEvent, time: int | None) -> None:
        """A file goes by its first event, so that it keeps its name as it grows."""
        self.needs_file_name = False
        if time or is_unique(first.id) or is_unique(first.invocation_id):
            name = f"{first.id} {first.invocation_id} {time}"
            self.file_name = {"file": short_digest(name.encode(errors="replace"))}
        else:
            self.chain = ""

    def _group_of(self, event: adk.AdkEvent) -> _Group | None:
        known = self.by_invocation.get(event.invocation_id)
        if event.is_request:
            return known if known and not known.has_request else None
        if event.author == USER or not known:
            answers = (part.function_response for part in event.content.parts)
            resumed = (self.by_call.get(answer.id) for answer in answers if answer)
            known = known or next(filter(None, resumed), None)
        if known or not self.last:
            return known
        return self.last if not (event.invocation_id and self.last.has_invocation) else None

    def _open(self, place: str, event: adk.AdkEvent) -> _Group:
        self.requests += 1
        named = event.invocation_id and event.invocation_id not in self.by_invocation
        self.groups.append(_Group(place, None if named else event.id or str(self.requests)))
        return self.groups[-1]


class AdkSplitter(Splitter):
    """Split sessions, and the events that a file holds outside any session."""

    def __init__(self) -> None:
        self._events = EventSplitter()

    def accepts(self, document: Any, members: dict[str, Any]) -> bool:
        return self._is_event(members) or is_session(members)

    def add(self, location: str, document: Any) -> Iterator[Draft | Refusal]:
        if self._is_event(fields(document)):
            return self._events.add(location, document)
        return split_session(location, document)

    def finish(self) -> Iterator[Draft]:
        return self._events.finish()

    def count_chars(self, char_count: int) -> None:
        self._events.held += char_count // CHARS_PER_RECORD

    def _is_event(self, members: dict[str, Any]) -> bool:
        return is_event(members) or self._events.takes_error(members)


def _is_streamed(name: str) -> bool:
    return plain(name) in ("content", "inputtranscription", "outputtranscription")
