"""A thread as a conversation: its turns, and the changes made between them."""

from collections import defaultdict
from itertools import takewhile

from turns.models import Event, RootTurn, Thread, Turn
from turns.store.order import PageKey
from turns.web.pages import Context
from turns.web.panes import growth, marks, running
from turns.web.panes.head import preloaded

PAGE = 50
FIRST_SCREEN = 6
CHANGES_SHOWN = 200


def thread_pane(thread: Thread, around: str, may_decide: bool, at_first: bool) -> Context:
    """The page that holds the turn with this id, or else the first."""
    members = Turn.objects.filter(thread=thread).defer("memory").order_by("time", "id")
    marked = members.filter(id=around).first() if around.isalnum() else None
    offset = members.filter(PageKey.of(marked).earlier).count() // PAGE * PAGE if marked else 0
    found = list(members[max(offset - 1, 0) : offset + PAGE + 1])
    earlier = found.pop(0) if offset else None
    charts, grown = growth.of_page(found[:PAGE], is_whole=not earlier and len(found) <= PAGE)
    is_begun = at_first and len(found) > PAGE and not marked
    rows = found[: FIRST_SCREEN if is_begun else PAGE]
    between = Event.objects.filter(root__in=[row for row in rows if not row.is_root], repeat=False)
    changes = defaultdict(list)
    for event in between.order_by("position")[:CHANGES_SHOWN]:
        changes[event.root_id].append(event)
    queued = marks.queued(row.id for row in rows)
    context = running.continuation(thread) | (_in_sight(marked, rows) if marked else {})
    return context | {
        "charts": charts,
        "pane": "workspace/thread.html",
        "title": "Thread",
        "thread": thread,
        "turns_in_thread": RootTurn.objects.filter(thread=thread).count(),
        "members": [
            (row, changes[row.id], queued.get(row.id), _at_work(row, may_decide), grown.get(row.id))
            for row in rows
        ],
        "scripted_members": marks.scripted(row.id for row in rows),
        "marked": marked,
        "earlier": earlier,
        "later": found[PAGE] if len(found) > PAGE else None,
        "pane_is_begun": is_begun,
    }


def _in_sight(marked: Turn, rows: list[Turn]) -> Context:
    """Values that loaded later would push the marked turn out of sight again."""
    above = reversed(list(takewhile(lambda row: row != marked, rows)))
    return preloaded(marked, (content for row in above for content in row.record.contents))


def _at_work(row: Turn, may_decide: bool) -> Context:
    is_open = row.record.declared and not row.record.outcome.settled
    return running.at_work(row, may_decide) if is_open else {}
