"""Reads an entry of A2A frames: snapshots of one task, and the updates streamed for it."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from turns.formats import adk_parts, adk_shapes
from turns.formats.a2a_shapes import STATES, Artifact, Frame, Message, Status, frame_of
from turns.formats.adk import resuming_keys
from turns.formats.adk_parts import Utterance, error_of, events_of
from turns.formats.adk_shapes import Actions, UsageMetadata
from turns.formats.entries import Reading, Unreadable
from turns.formats.shapes import fields, nanoseconds, shaped
from turns.record import events as ev
from turns.record.content import short_digest
from turns.record.events import USER, Source
from turns.record.identity import Scope, Stamps, source_key
from turns.record.outcomes import Outcome

FORMAT = "a2a"

# Messages are ordered this far apart. The artifacts and status that follow one fit in between,
# so they keep their place when a later snapshot has a longer history.
_STRIDE = 100_000
_LAST = 2**50


def read(document: Any) -> Reading:
    if not (isinstance(document, list) and (frames := list(map(frame_of, document)))):
        raise Unreadable("an A2A entry is an array of frames")
    begins = frames[0].is_task or (frames[0].status and frames[0].status.state == "submitted")
    task = _Task(made_by_adk=any(map(_made_by_adk, frames)))
    for frame in frames:
        task.take(frame)
    # An exchange of messages with no task goes by its reply.
    reading, first = task.reading, frames[0] if frames[0].task else frames[-1]

    def marked(name: str) -> list[str]:
        marks = (mark for frame in frames for mark in _marks(frame))
        return list(dict.fromkeys(str(mark[name]) for mark in marks if mark.get(name)))

    app, user, session, invocation = (
        next(iter(marked(f"adk_{name}")), None)
        for name in ("app_name", "user_id", "session_id", "invocation_id")
    )
    scope = Scope(app, user, session or first.context_id or None)
    reading.stamps = Stamps(app, user, scope.session, invocation, first.task or None)
    unnamed = short_digest(msgspec.json.encode(document[0]))
    context = Scope(session=first.context_id or None)
    kind = "task" if first.task else "message"
    reading.keys = [
        source_key(kind, first.task or first.message_id, context, unnamed),
        *(source_key("invocation", id, scope, unnamed) for id in marked("adk_invocation_id")),
        *resuming_keys([said.parts for said in task.said], scope),
    ]
    task.mark_placeholders()
    for said in task.said:
        reading.events += events_of(said, reading.texts)
    reading.events.sort(key=lambda event: (event.order, event.part))
    if not begins:
        reading.events = [replace(e, follows=e.time is None) for e in reading.events]
    return reading


def check(frame: Frame) -> None:
    """Raises Unreadable for a frame that would make its whole entry so."""
    _Task(made_by_adk=True).take(frame)


def _marks(frame: Frame) -> Iterator[dict[str, Any]]:
    yield frame.metadata
    yield from (artifact.metadata for artifact in (*frame.artifacts, frame.artifact) if artifact)


def _made_by_adk(frame: Frame) -> bool:
    return any(name.startswith("adk_") for mark in _marks(frame) for name in mark)


class _Task:
    """Gathers what a task's frames tell. Only ADK's messages are known to be a model's replies."""

    def __init__(self, made_by_adk: bool) -> None:
        self.made_by_adk = made_by_adk
        self.reading = Reading()
        self.said: list[Utterance] = []
        self.orders: dict[str, int] = {}
        self.hand_offs: dict[str, str] = {}
        self.order = 0
        self.has_status = False
        self.time: int | None = None

    def take(self, frame: Frame) -> None:
        status = frame.status
        if frame.error:
            error = error_of(str(frame.error.code), frame.error.message, self.reading.texts)
            self._end("error", Outcome.FAILED, self.time, error=error)
        elif status:
            self.time, self.has_status = nanoseconds(status.timestamp), True
            (self._snapshot if frame.is_task else self._update)(frame, status)
        elif frame.artifact:
            self._artifact(frame.artifact, frame)
        else:
            self._message(frame, frame.metadata, None)
            if not (frame.task or frame.from_user):
                self._end("completed", Outcome.COMPLETED, None)

    def _snapshot(self, task: Frame, status: Status) -> None:
        first = len(self.said)
        for message in task.history:
            if not _explains(status, message):
                self._message(message, {}, self.time if status.state == "submitted" else None)
        if status.message and not _explains(status, status.message):
            self._message(status.message, {}, None)
        # A task's metadata keeps the last value written, so its usage is the last step's alone.
        replies = [said for said in self.said[first:] if _is_reply(said)]
        if replies and not task.metadata.get("adk_error_code"):
            replies[-1].reply = _reply(task.metadata)
        for artifact in task.artifacts:
            self._artifact(artifact, task)
        self._status(task, status)

    def _update(self, update: Frame, status: Status) -> None:
        working = status.state == "working"
        if status.message and not _explains(status, status.message):
            # Any other state repeats the last event's metadata.
            self._message(status.message, update.metadata if working else {}, self.time)
        if not (working and status.message):
            self._status(update, status)

    def _status(self, frame: Frame, status: Status) -> None:
        outcome, error = STATES[status.state], None
        if outcome.unsuccessful:
            message = status.message or Message()
            code = frame.metadata.get("adk_error_code") or message.metadata.get("adk_error_code")
            if code or _text(message):
                error = error_of(str(code or ""), _text(message), self.reading.texts)
        self._end(status.state, outcome, self.time, error=error, author=_author(frame.metadata))

    def _end(self, claimed: str, outcome: Outcome, time: int | None, **more: Any) -> None:
        order = (len(self.orders) + 1) * _STRIDE - 1
        key = f"{claimed} {time or order}"
        self.reading.events.append(
            ev.Ending(
                source=Source.TASK,
                key=key,
                time=time,
                order=order,
                claimed=claimed,
                outcome=outcome,
                **more,
            )
        )

    def _message(self, message: Message, marks: dict[str, Any], time: int | None) -> None:
        name = message.message_id or short_digest(msgspec.json.encode(message.parts))
        key = f"{name} {short_digest(f'{message.from_user} {_text(message)}'.encode())[:8]}"
        if key in self.orders and time is None:
            return
        self.order = self.orders.setdefault(key, (len(self.orders) + 1) * _STRIDE)
        self._say(key, message, marks | message.metadata, time)

    def _artifact(self, artifact: Artifact, frame: Frame) -> None:
        id = artifact.artifact_id or artifact.name or ""
        self.order = max(self.order, len(self.orders) * _STRIDE) + 1
        parts = [part.as_adk() for part in artifact.parts]
        digest = short_digest(msgspec.json.encode(artifact.parts))
        # ADK for Go, and Python under its A2A extension, file their events as artifacts.
        if "adk_author" in artifact.metadata or any(map(_is_tool_use, parts)):
            key = f"artifact {id} {digest if frame.append else ''}"
            self._say(key, Message(parts=artifact.parts), artifact.metadata, None)
            return
        shown = adk_parts.contents([p for p in parts if not p.thought], self.reading.texts, True)
        if frame.append and shown:
            shown = (replace(shown[0], continues=True), *shown[1:])
        self.reading.events.append(
            ev.Artifact(
                source=Source.TASK,
                key=f"artifact {id} {frame.append} {digest}",
                # With no status before it in this entry, it comes after whatever else is known.
                order=self.order if self.has_status else _LAST + self.order,
                author=None if frame.is_task else _author(frame.metadata),
                id=id,
                name=artifact.name,
                parts=shown,
                appends=frame.append,
                final=frame.status is not None and STATES[frame.status.state].settled,
            )
        )

    def _say(self, key: str, message: Message, marks: dict[str, Any], time: int | None) -> None:
        author = USER if message.from_user else _author(marks)
        parts = [part.as_adk() for part in message.parts]
        long_running = (
            part.function_call.id
            for part, sent in zip(parts, message.parts, strict=True)
            if part.function_call and sent.metadata.get("adk_is_long_running")
        )
        said = Utterance(
            key,
            {"source": Source.TASK, "time": time, "order": self.order, "author": author},
            parts,
            from_model=self.made_by_adk and not message.from_user,
            reply=_reply(marks),
            reply_only={"id": str(marks["adk_event_id"])} if marks.get("adk_event_id") else {},
            long_running=frozenset(long_running),
        )
        if isinstance(marks.get("adk_actions"), dict):
            said.actions = shaped(marks["adk_actions"], Actions)
        if code := marks.get("adk_error_code"):
            said.error = error_of(str(code), _text(message), self.reading.texts)
            said.parts = [part for part in parts if not part.text]
        self._note_hand_off(said)
        self.said.append(said)

    def _note_hand_off(self, said: Utterance) -> None:
        """History carries no actions, but the call that asks for a hand-off names its target."""
        for part in said.parts:
            if (call := part.function_call) and call.name == "transfer_to_agent":
                self.hand_offs[call.id] = str(fields(call.args).get("agentname", ""))
            answer = part.function_response
            if answer and answer.id in self.hand_offs and not fields(answer.response).get("error"):
                said.actions.transfer_to_agent = self.hand_offs[answer.id]

    def mark_placeholders(self) -> None:
        """In a history, a guarded call's result is a stand-in until the user has replied."""
        calls = (part.function_call for said in self.said for part in said.parts)
        held = {
            call.id: adk_parts.paused_call(call)
            for call in calls
            if call and call.name in adk_parts.PAUSES
        }
        for said in self.said:
            if said.common["time"] is None:
                said.interim = frozenset(filter(None, held.values()))
            for part in said.parts:
                if part.function_response:
                    held.pop(part.function_response.id, None)


def _explains(status: Status, message: Message) -> bool:
    """Whether a message is only the text of an unsuccessful status, and no event of the run."""
    own = status.message
    same = own is not None and (own.message_id, own.parts) == (message.message_id, message.parts)
    unsuccessful = STATES[status.state].unsuccessful
    return (
        same and unsuccessful and not message.from_user and "adk_error_code" not in message.metadata
    )


def _text(message: Message) -> str:
    return "".join(part.text for part in message.parts)


def _author(marks: dict[str, Any]) -> str | None:
    return str(marks["adk_author"]) if marks.get("adk_author") else None


def _reply(marks: dict[str, Any]) -> dict[str, Any]:
    usage = marks.get("adk_usage_metadata")
    return {} if not isinstance(usage, dict) else {"usage": shaped(usage, UsageMetadata).usage}


def _is_tool_use(part: adk_shapes.Part) -> bool:
    return bool(part.function_call or part.function_response)


def _is_reply(said: Utterance) -> bool:
    def from_model(part: adk_shapes.Part) -> bool:
        pause = part.function_call and part.function_call.name in adk_parts.PAUSES
        return not (pause or part.function_response)

    return said.from_model and not said.error and any(map(from_model, said.parts))
