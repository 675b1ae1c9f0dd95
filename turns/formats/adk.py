"""Reads an entry of ADK events, from Python, Go or TypeScript."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal

import msgspec

from turns.formats.adk_parts import Utterance, error_of, events_of, pause_refs
from turns.formats.adk_shapes import (
    Actions,
    Body,
    Count,
    FunctionCall,
    Part,
    Transcription,
    UsageMetadata,
)
from turns.formats.entries import Reading
from turns.formats.shapes import Shape, nanoseconds, shaped
from turns.formats.usage import NO_REPORTED_USAGE, ReportedUsage, merge_usage, price_usage
from turns.record import events as ev
from turns.record.content import Texts, short_digest
from turns.record.events import USER, AnyEvent, Place, Source
from turns.record.identity import Key, Scope, Stamps, is_unique, source_key
from turns.record.outcomes import Outcome

FORMAT = "adk"


class NodeInfo(Shape):
    path: str = ""
    output_for: list[str] = []


class RequestedInput(Shape):
    interrupt_id: str = ""
    message: str = ""


class ErrorDetails(Shape):
    error_type: str = ""
    error_message: str = ""
    timestamp: float | None = None


class Raised(Shape):
    type: str = ""
    message: str = ""


class Marker(Shape):
    """What the studio's ADK plugin adds to the events: a run's start and end, and each request."""

    kind: Literal["start", "request", "end"]
    model: str | None = None
    sent_at: float | None = None
    error: Raised | None = None


class AdkEvent(Shape):
    id: str = ""
    invocation_id: str = ""
    author: str = ""
    timestamp: float | str | None = None
    content: Body = msgspec.field(default_factory=Body)
    partial: bool = False
    usage_metadata: UsageMetadata | None = None
    cache_creation_token_count: Count = 0
    finish_reason: str = ""
    error_code: str | int = ""
    error_message: str = ""
    model_version: str = ""
    long_running_tool_ids: list[str] = []
    branch: str = ""
    isolation_scope: str = ""
    node_info: NodeInfo | None = None
    output: Any = None
    actions: Actions = msgspec.field(default_factory=Actions)
    input_transcription: Transcription | None = None
    output_transcription: Transcription | None = None
    requested_input: RequestedInput | None = None
    turn_studio: Marker | None = None
    # The frame that ends a broken /run_sse stream has only these.
    error: str = ""
    error_details: ErrorDetails = msgspec.field(default_factory=ErrorDetails)

    @property
    def is_request(self) -> bool:
        parts = self.content.parts
        answers = any(part.function_response for part in parts)
        spoken = bool(parts or self.input_transcription)
        return self.author == USER and spoken and not answers and not self.partial


class Session(Shape):
    id: str = ""
    app_name: str = ""
    user_id: str = ""
    state: dict[str, Any] = {}
    last_update_time: float | str | None = None

    @property
    def scope(self) -> Scope:
        return Scope(self.app_name or None, self.user_id or None, self.id or None)


class AdkEntry(Shape):
    session: Session = msgspec.field(default_factory=Session)
    file: str | None = None  # stands for the session where the events came with none
    opens: str | None = None  # names the turn where an invocation id cannot
    events: list[AdkEvent] = []


def read(document: Any) -> Reading:
    entry = shaped(document, AdkEntry)
    scope = entry.session.scope
    invocations = list(dict.fromkeys(e.invocation_id for e in entry.events if e.invocation_id))
    invocation = invocations[0] if invocations else None
    reading = Reading(
        stamps=Stamps(scope.app, scope.user, scope.session, invocation, file=entry.file)
    )
    if not entry.events:
        reading.keys.append(Key(f"state of {scope.session or entry.file}", scope))
        reading.events.append(_whole_state(entry.session, reading.texts))
        return reading
    if entry.opens:
        reading.keys.append(Key(f"request {entry.opens} in {scope.session or entry.file}", scope))
    else:
        reading.keys += [source_key("invocation", id, scope, entry.file) for id in invocations]
    reading.keys += resuming_keys([event.content.parts for event in entry.events], scope)
    midway = not any(event.is_request for event in entry.events)
    for event, key, time, order in _ordered(entry.events):
        follows = midway and time is None
        common = {"source": Source.SESSION, "time": time, "order": order, "follows": follows}
        reading.events += read_event(event, key, common, reading.texts)
    return reading


def resuming_keys(messages: list[list[Part]], scope: Scope) -> list[Key]:
    """ADK 1.x resumes a paused turn under a new invocation id, so the calls must join the two."""
    parts = [part for message in messages for part in message]
    asked = {part.function_call.id for part in parts if part.function_call}
    answered = [part.function_response.id for part in parts if part.function_response]
    refs = [*pause_refs(parts), *(ref for ref in answered if ref not in asked)]
    return [Key(f"call {ref}", scope) for ref in dict.fromkeys(refs) if is_unique(ref)]


def _ordered(events: list[AdkEvent]) -> Iterator[tuple[AdkEvent, str, int | None, int]]:
    """Gives each event a key and an order that do not depend on which others came with it."""
    same_time: dict[int, dict[str, int]] = {}
    unnamed: Counter[int | None] = Counter()
    for index, event in enumerate(events):
        time = nanoseconds(event.timestamp or event.error_details.timestamp)
        key = event.id or ("error" if event.error else f"{time}#{unnamed[time]}")
        unnamed[time] += not event.id
        if event.partial:
            yield event, key, time, index if time is None else -1
        elif time is None:
            yield event, key, time, index
        else:
            tied = same_time.setdefault(time, {})
            yield event, key, time, tied.setdefault(key, len(tied))


def read_event(
    event: AdkEvent, key: str, common: dict[str, Any], texts: Texts
) -> Iterator[AnyEvent]:
    if event.error and not event.author:
        details = event.error_details
        error = error_of(details.error_type, details.error_message or event.error, texts)
        yield ev.Ending(key=key, claimed="error", outcome=Outcome.FAILED, error=error, **common)
        return
    place = _place(event)
    common = {**common, "author": event.author or None, "place": place}
    if event.turn_studio:
        yield _marked(event.turn_studio, common | {"key": key}, texts)
        return
    if event.partial and not event.error_code:
        yield ev.Fragment(key=key, **common)
        return
    parts = event.content.parts
    if heard := event.input_transcription or event.output_transcription:
        parts = [*parts, Part(text=heard.text)]
    if (asked := event.requested_input) and not any(part.function_call for part in parts):
        call = FunctionCall("adk_request_input", asked.interrupt_id, {"message": asked.message})
        parts = [*parts, Part(function_call=call)]
    is_node = place.group == event.author and event.output is not None
    if is_node and not parts:
        output = event.output
        parts = [Part(text=output) if isinstance(output, str) else Part(data=output)]
    reply = {
        "model": event.model_version or None,
        "finish": event.finish_reason or None,
        "usage": price_usage(_read_usage(event), event.model_version, None, common["time"]),
    }
    # Python from 2.0 and Go stamp a reply as it arrives; the others, as the request leaves.
    at_start = event.node_info is None and isinstance(event.timestamp, float)
    said = Utterance(
        key,
        common,
        parts,
        from_model=event.author != USER and _is_models(event),
        reply=reply,
        reply_only={"id": event.id or None, "timed_at_start": at_start},
        actions=event.actions,
        long_running=frozenset(event.long_running_tool_ids),
        ends_turn=event.actions.escalate or event.output is not None,
    )
    # Some releases copy the finish reason of an empty reply into the error code.
    if (event.error_code or event.error_message) and event.error_code != "STOP":
        said.error = error_of(str(event.error_code), event.error_message, texts)
    yield from events_of(said, texts)


def _is_models(event: AdkEvent) -> bool:
    """Callbacks and code executors also write under the role `model`, with none of its marks."""
    if event.finish_reason or event.usage_metadata or event.model_version:
        return True
    ran_code = any(part.code_execution_result for part in event.content.parts)
    marks_its_replies = event.node_info is not None and isinstance(event.timestamp, float)
    return event.content.role == "model" and not (ran_code or marks_its_replies)


def _marked(marker: Marker, common: dict[str, Any], texts: Texts) -> AnyEvent:
    if marker.kind == "start":
        return ev.Opening(**common, resumes=True)
    if marker.kind == "request":
        return ev.Prompt(**common, model=marker.model, began=nanoseconds(marker.sent_at))
    error = error_of(marker.error.type, marker.error.message, texts) if marker.error else None
    outcome = error.outcome if error else Outcome.COMPLETED
    return ev.Closing(**common, outcome=outcome, error=error, outermost=True)


def _place(event: AdkEvent) -> Place:
    """Reads `fan.agent` and `agent@call` in a branch, and `workflow@1/node@1` in a node path."""
    node = event.node_info or NodeInfo()
    path = node.path.split("/")
    names = [segment.partition("@")[0] for segment in path]
    called, _, call = event.branch.rpartition(".")[2].partition("@")
    outer, nested, _ = event.branch.partition(".")
    group: str | None
    if len(names) > 1:
        is_function = event.author != names[-1] and event.author in names
        group = event.author if is_function else names[0]
    else:
        group = outer if nested and "@" not in outer else None
    staged = len(names) > 1 and bool(node.output_for)
    return Place(
        lane=event.branch,
        group=group,
        staged=staged,
        call=event.isolation_scope or (call if call and called == event.author else None),
        passes_on=staged and path[0] not in node.output_for,
    )


def _whole_state(session: Session, texts: Texts) -> ev.StateChange:
    return ev.StateChange(
        source=Source.SESSION,
        key=short_digest(msgspec.json.encode(session.state, order="sorted")),
        time=nanoseconds(session.last_update_time),
        values={name: texts.json(value) for name, value in session.state.items()},
        whole=True,
    )


def _read_usage(event: AdkEvent) -> ReportedUsage:
    reported = event.usage_metadata.reported if event.usage_metadata else NO_REPORTED_USAGE
    if write_count := event.cache_creation_token_count:
        return merge_usage(reported, ReportedUsage({"cache_write_tokens": write_count}))
    return reported
