"""Find a model call's messages: in attributes, flattened attributes, span events or log records."""

from collections.abc import Iterator, Sequence
from typing import Any

from turns.formats.messages import (
    ASSISTANT,
    ChatMessage,
    find_request_messages,
    merge_replies,
    parse_message,
    parse_request_tail,
    parse_response,
)
from turns.formats.otlp.flattened import read_flattened
from turns.formats.otlp.types import Attributes, RawSpan, items, members, parsed
from turns.formats.semconv.convention import AttributeNames, Names

type Events = Sequence[tuple[str, Attributes]]


def get_events(span: RawSpan) -> Events:
    """Return the span's events, and those that Logfire lists as JSON in an attribute."""
    if "events" not in span.attributes:
        return span.events
    listed = map(members, items(span.attributes["events"]))
    return [*span.events, *((str(event.get("event.name")), event) for event in listed)]


def iter_values(attributes: Attributes, events: Events, names: Names) -> Iterator[Any]:
    """Yield each value under one of `names`, in `attributes` and then in `events`."""
    for source in (attributes, *(event for _, event in events)):
        for name in names:
            if (value := source.get(name)) is not None and value != "":
                yield value


def read_request(
    span: RawSpan, events: Events, names: AttributeNames, reads_history: bool
) -> list[ChatMessage]:
    """Return the first list of messages that has a user's message, or else the first list."""
    fallback: list[ChatMessage] = []
    for messages in _iter_requests(span, events, names, reads_history):
        request = (
            list(map(parse_message, messages)) if reads_history else parse_request_tail(messages)
        )
        if any(message.is_from_user for message in request):
            return request
        fallback = fallback or request
    return fallback


def read_reply(attributes: Attributes, events: Events, names: AttributeNames) -> ChatMessage | None:
    """Return the first reply that has content, or else the first reply."""
    fallback = None
    for reply in filter(None, _iter_replies(attributes, events, names)):
        if reply.text or reply.has_calls:
            return reply
        fallback = fallback or reply
    return fallback


def read_choice_event(events: Events) -> ChatMessage | None:
    """Return the reply in the older `gen_ai.choice` events."""
    choices = []
    for name, attributes in events:
        if name == "gen_ai.choice" and not attributes.get("index"):
            choice = _decode_event(attributes)
            message = choice.get("message")
            content = members(message)
            if message and content.keys().isdisjoint(("role", "content", "tool_calls", "parts")):
                content = {"content": _decode(message)}
            choices.append({"role": ASSISTANT} | choice | {"message": None} | content)
    return merge_replies(choices)


def read_message_events(events: Events) -> list[Any]:
    """Return the messages of the older events that hold one each, such as `gen_ai.user.message`."""
    messages = []
    for name, attributes in events:
        if name.startswith("gen_ai.") and name.endswith(".message"):
            message = _decode_event(attributes)
            content = message.get("content")
            content = content if "id" in message else _decode(content)
            messages.append(message | {"role": name.split(".")[1], "content": content})
    return messages


def _iter_requests(
    span: RawSpan, events: Events, names: AttributeNames, reads_history: bool
) -> Iterator[list[Any]]:
    attributes = span.attributes
    bodies = map(find_request_messages, iter_values(attributes, events, names.input))
    if span.dropped_attribute_count or "gen_ai.input.messages" in attributes:
        yield from bodies  # flattened messages may have lost their end
    elif span.scope.endswith(("instrumentation-anthropic", "instrumentation-langchain")):
        yield from bodies  # in JavaScript, their flattened messages lose tool results and ids
    for prefix in names.flattened_input:
        yield read_flattened(attributes, prefix, is_tail_only=not reads_history)
    yield from bodies
    yield read_message_events(events)


def _iter_replies(
    attributes: Attributes, events: Events, names: AttributeNames
) -> Iterator[ChatMessage | None]:
    bodies = map(parse_response, iter_values(attributes, events, names.output))
    if "gen_ai.output.messages" in attributes:
        yield from bodies
    for prefix in names.flattened_output:
        yield merge_replies(read_flattened(attributes, prefix))
    yield from bodies
    yield read_choice_event(events)


def _decode_event(attributes: Attributes) -> dict[str, Any]:
    return {**attributes, **members(attributes.get("gen_ai.event.content"))}


def _decode(content: Any) -> Any:
    """Strands puts a list of blocks, as JSON, where others put text."""
    blocks = parsed(content)
    is_blocks = isinstance(blocks, list) and blocks and all(isinstance(b, dict) for b in blocks)
    return blocks if is_blocks else content
