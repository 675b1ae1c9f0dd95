"""What a page fetches when a step is opened: its inside, and what the model saw; and Compare."""

from collections.abc import Collection

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render

from turns.models import Turn
from turns.store import seals
from turns.store.context.changes import Point
from turns.store.context.requests import NoSuchStep
from turns.store.lookup import find_turn
from turns.web import pages
from turns.web.pages import page
from turns.web.panes import comparison, head, model, seen
from turns.web.reading import note_opened


@page
def inside(request: HttpRequest, id: str) -> HttpResponse:
    """Of a step, or of one of its calls."""
    projects = pages.readable(request)
    row, number = _opened(request, projects, id), pages.number(request, "step")
    if not 1 <= number <= row.record.steps:
        raise Http404
    line, index = model.step_line(row, number), pages.number(request, "call")
    if index > len(line.calls):
        raise Http404
    shown = line.calls[index - 1].call if index else line.step
    context = head.preloaded(row, shown.contents if shown else ()) | {
        "project": projects[row.project_id],
        "may_run": pages.may_run(request, row.project_id),
        "line": line,
        "call" if index else "step": shown,
    }
    return render(request, "turn/in_call.html" if index else "turn/in_step.html", context)


@page
def step_request(request: HttpRequest, id: str, number: int) -> HttpResponse:
    row = _opened(request, pages.readable(request), id)
    at, against = Point(row, number), None
    if other := request.GET.get("against"):
        against = Point(
            _opened(request, [row.project_id], other), pages.number(request, "against_step", 1)
        )
    try:
        if "message" in request.GET:
            return render(
                request, "context/full.html", seen.message(at, pages.number(request, "message"))
            )
        if request.GET.get("view") == "whole":
            context = seen.whole(at, pages.number(request, "from"))
        else:
            context = seen.changed(at, against)
    except NoSuchStep, seen.NoSuchMessage:
        raise Http404 from None
    live = {"seal": seals.head(row.project_id), "source": request.get_full_path()}
    return render(request, "context/seen.html", context | seen.frame(at, against) | live)


@page
def compare(request: HttpRequest) -> HttpResponse:
    projects = pages.readable(request)
    a = _opened(request, projects, request.GET.get("a", ""))
    if other := request.GET.get("b"):
        context = comparison.of(
            a, _opened(request, [a.project_id], other), pages.number(request, "from")
        )
    else:
        context = comparison.choices(a, request.GET.get("q", ""))
    template = (
        context["part"] if pages.region(request) in ("comparison", "choices") else context["page"]
    )
    return pages.draw(
        request, template, projects[a.project_id], projects, context | {"section": "turns"}
    )


def _opened(request: HttpRequest, project_ids: Collection[int], id: str) -> Turn:
    row = find_turn(project_ids, id)
    if row is None or not (row.is_root or row.parent_id):
        raise Http404
    note_opened(request, row)
    return row
