"""What the model saw in one step: the changes since another request, or the whole of it."""

from urllib.parse import urlencode

from django.urls import reverse

from turns.diffs import requests as diffs
from turns.diffs.words import readable
from turns.models import Turn
from turns.runner.transcript import ModelMessage
from turns.store.context import changes, requests
from turns.store.context.changes import Point
from turns.web import markup
from turns.web.pages import Context

PAGE = 100
SHOWN_CHARS = 2**20
INSTRUCTIONS = 0  # in place of a message's number


class NoSuchMessage(LookupError):
    pass


def frame(at: Point, against: Point | None) -> Context:
    """The part's id and addresses, and the turns and threads whose changes bear on it."""
    roots = [point.turn.root_id for point in (at, against) if point]
    threads = Turn.objects.filter(id__in=roots).values_list("thread", flat=True)
    query = {"against": against.turn.id, "against_step": against.step} if against else {}
    return {
        "at": at,
        "against": against,
        "id": f"seen-{at.turn.id}-{at.step}",
        "address": f"{reverse('step-request', args=[at.turn.id, at.step])}?{urlencode(query)}",
        "watched": " ".join([*roots, *filter(None, threads)]),
    }


def changed(at: Point, against: Point | None) -> Context:
    found = changes.of_step(at, against)
    made = found.changes
    return {
        "view": "changes",
        "seen": found.seen,
        "since": found.since,
        "earlier": found.earlier,
        "changes": made,
        "by": " and ".join(dict.fromkeys(each.name for each in made.actions if each.on_request)),
        "is_same": not (made.instructions or made.tools or made.settings)
        and all(run.change == "kept" for run in made.messages),
    }


def whole(at: Point, start: int) -> Context:
    seen = requests.of_step(at.turn, at.step)
    messages = seen.request.messages
    first = max(min(start, len(messages)), 1)
    page = list(enumerate(messages[first - 1 : first - 1 + PAGE], start=first))
    last = first + len(page) - 1
    return {
        "view": "whole",
        "seen": seen,
        "instructions": seen.request.instructions[: diffs.SHOWN_CHARS],
        "tools": [
            (tool, markup.rendered(readable(tool.parameters), "json"))
            for tool in seen.request.tools
        ],
        "settings": [(name, readable(value)) for name, value in seen.settings.items()],
        "messages": [
            (diffs.said(number, each), each.reasoning if isinstance(each, ModelMessage) else "")
            for number, each in page
        ],
        "first": first,
        "last": last,
        "previous": max(first - PAGE, 1) if first > 1 else None,
        "later": last + 1 if last < len(messages) else None,
        "final": max(len(messages) - PAGE + 1, 1),
    }


def message(at: Point, number: int) -> Context:
    request = requests.of_step(at.turn, at.step).request
    if number > len(request.messages):
        raise NoSuchMessage
    text = (
        request.instructions
        if number == INSTRUCTIONS
        else diffs.text_of(request.messages[number - 1])
    )
    return {"text": text[:SHOWN_CHARS], "size": len(text), "shown": SHOWN_CHARS}
