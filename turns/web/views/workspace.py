"""The list of turns, with a turn or a thread open beside it."""

from collections.abc import Callable
from functools import partial

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from studio.accounts.models import Project
from turns.models import Thread, Turn
from turns.store.lookup import find_turn
from turns.web import pages
from turns.web.forms import EventFilterForm, TurnFilterForm
from turns.web.pages import Context, page
from turns.web.panes import events, forks, head, model, records, review, running, state, turn_list
from turns.web.panes.thread import thread_pane
from turns.web.reading import note_opened

_PARTS = {"turn-list": "workspace/turn_list.html", "pane": "workspace/pane.html"}


@page
def turns(request: HttpRequest) -> HttpResponse:
    projects = pages.readable(request)
    return _workspace(request, pages.chosen(request, projects), projects, dict)


@page
def turn(request: HttpRequest, id: str, tab: str) -> HttpResponse:
    projects = pages.readable(request)
    row = find_turn(projects, id)
    if row is None or not (row.parent_id or row.thread_id):
        raise Http404
    if not (row.is_root or row.parent_id):
        return redirect("thread", row.thread_id)
    if row.id != id:
        return redirect(reverse(tab, args=[row.id], query=request.GET))
    project = projects[row.project_id]
    return _workspace(request, project, projects, lambda: _turn_pane(request, row, tab))


@page
def thread(request: HttpRequest, id: str) -> HttpResponse:
    projects = pages.readable(request)
    row = pages.thread_or_404(projects, id)
    return _workspace(
        request, projects[row.project_id], projects, partial(_thread_pane, request, row)
    )


def _thread_pane(request: HttpRequest, row: Thread) -> Context:
    may_decide = pages.may_run(request, row.project_id)
    context = thread_pane(row, request.GET.get("at", ""), may_decide, _is_first_sight(request))
    note_opened(request, *(member for member, *_ in context["members"] if member.is_root))
    return context


def _turn_pane(request: HttpRequest, row: Turn, tab: str) -> Context:
    note_opened(request, row)
    context = head.head(row, tab)
    context |= forks.of_turn(row, context["root"])
    context |= running.of_turn(row, context["root"], pages.may_run(request, row.project_id))
    start = min(pages.number(request, "from"), 2**30)
    if tab == "model":
        asked = min(pages.number(request, "step"), 2**30)
        context |= model.model(row, context["fault"], start, asked, _is_first_sight(request))
    elif tab == "records":
        context |= records.records(context["root"], start, pages.number(request, "entries"))
    elif tab == "state":
        context |= state.state(context["root"], start)
    elif tab == "task":
        context |= events.task_history(context["root"], start)
    else:
        context |= events.turn_events(row, EventFilterForm(request.GET), start)
    lines = [*context.get("lines", ()), *context.get("inherited", ())]
    context |= review.of_turn(request, context["root"], lines)
    return context | head.preloaded(row, context.get("opened_contents", ()))


def _is_first_sight(request: HttpRequest) -> bool:
    """A link shows one screen of the list, and of a long pane. The page then fetches the rest."""
    return "HX-Request" not in request.headers and not pages.region(request)


def _workspace(
    request: HttpRequest,
    project: Project,
    projects: dict[int, Project],
    pane: Callable[[], Context],
) -> HttpResponse:
    """Draws the whole page, or only the part that was asked for."""
    part, form = pages.region(request), TurnFilterForm(request.GET)
    context: Context = {"form": form, "kept": form.kept(), "section": "turns"}
    context |= review.of_workspace(request, project.id)
    if part != "turn-list":
        context |= pane()
    if part != "pane":
        screen = turn_list.FIRST_SCREEN_BESIDE if "pane" in context else turn_list.FIRST_SCREEN
        size = screen if _is_first_sight(request) else turn_list.PAGE
        context |= turn_list.turn_list(project, form, request.GET.get("through", ""), size)
    template = _PARTS.get(part or "", "workspace/page.html")
    return pages.draw(request, template, project, projects, context)
