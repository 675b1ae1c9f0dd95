"""EVENTS: the stream of one turn, of one task, or of the whole project."""

from django.db.models import Prefetch, QuerySet

from turns.models import Event, Turn
from turns.record.events import Source
from turns.web.forms import EventFilterForm
from turns.web.pages import Context
from turns.web.panes import marks

PAGE = 100
MOST_KEPT = 1000


def turn_events(row: Turn, form: EventFilterForm, start: int) -> Context:
    """A root turn's stream holds its children's events too."""
    events = Event.objects.filter(form.condition(), root=row.root_id, repeat=False)
    own = events if row.is_root else events.filter(turn=row, position__gte=row.position)
    return page_of(own, start) | {"event_form": form}


def task_history(root: Turn, start: int) -> Context:
    """What the task itself holds, also where another source has told it better."""
    context = page_of(Event.objects.filter(root=root, source=Source.TASK), start)
    versions = {event.position: event for event in reversed(context["events"])}
    return context | {"events": sorted(versions.values(), key=lambda event: event.position)}


def page_of(events: QuerySet[Event], start: int) -> Context:
    found = list(events.filter(position__gte=start).order_by("position")[: PAGE + 1])
    later = found.pop().position if len(found) > PAGE else None
    return {
        "events": [event for event in found if event.position != later],
        "later": later,
        "start": start,
    }


def project_events(project_id: int, form: EventFilterForm, before: int, through: int) -> Context:
    """Newest first. `through` is the last row on a scrolled page, which must stay on it."""
    events = Event.objects.filter(form.condition(), project=project_id).order_by("-cursor")
    if before:
        events = events.filter(cursor__lt=before)
    above = events.filter(cursor__gte=through).reverse().values_list("cursor", flat=True)
    kept = list(above[:MOST_KEPT]) if through else []
    size = max(PAGE, len(kept))
    if len(kept) == MOST_KEPT:  # the page stays with the reader, and newer rows go on others
        events = events.filter(cursor__lt=(before := kept[-1] + 1))
    roots = Prefetch("root", Turn.objects.only("request", "thread"))
    found = list(events.prefetch_related(roots)[: size + 1])
    return {
        "event_form": form,
        "events": found[:size],
        "scripted": marks.scripted(event.root_id for event in found),
        "before": before,
        "older": found[size - 1].cursor if len(found) > size else None,
    }
