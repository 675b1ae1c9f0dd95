"""Traces that made no turn."""

from contextlib import suppress

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect

from turns.store import aliases
from turns.store.lookup import find_turn
from turns.store.order import PageKey
from turns.web import pages
from turns.web.pages import page
from turns.web.presenters import traces
from turns.web.reading import note_opened


@page
def list_traces(request: HttpRequest) -> HttpResponse:
    projects, after = pages.readable(request), None
    project = pages.chosen(request, projects)
    with suppress(ValueError):
        after = PageKey.parse(request.GET.get("after", ""))
    context = traces.build_list_context(project.id, after) | {"section": "turns"}
    return pages.draw(request, "traces/list.html", project, projects, context)


@page
def show_trace(request: HttpRequest, id: str) -> HttpResponse:
    """Show the span tree, or redirect if later spans have made a turn."""
    projects = pages.readable(request)
    if (row := find_turn(projects, id)) is None:
        raise Http404
    if row.thread_id or row.parent_id:
        return redirect("model", row.id)
    note_opened(request, row)
    first_entry, offset = pages.number(request, "entry"), pages.number(request, "offset")
    context = traces.build_detail_context(row, first_entry, offset) | {"section": "turns"}
    return pages.draw(request, "traces/detail.html", projects[row.project_id], projects, context)


@page
def resolve_trace_id(request: HttpRequest, project: str, trace_id: str) -> HttpResponse:
    """Redirect the URL that the Langfuse SDK's `get_trace_url` returns."""
    project_id = pages.named(pages.readable(request).values(), project).id
    if not (ids := aliases.named_by(project_id, [f"trace {trace_id.lower()}"])):
        raise Http404
    return redirect("trace", min(ids))
