from django.http import HttpRequest, HttpResponse

from turns.web import pages
from turns.web.forms import EventFilterForm
from turns.web.pages import page
from turns.web.panes.events import project_events


@page
def tail(request: HttpRequest) -> HttpResponse:
    projects = pages.readable(request)
    project, form = pages.chosen(request, projects), EventFilterForm(request.GET)
    before, through = pages.number(request, "before"), pages.number(request, "through")
    context = project_events(project.id, form, before, through) | {"section": "events"}
    template = "tail/events.html" if pages.region(request) == "tail" else "tail/page.html"
    return pages.draw(request, template, project, projects, context)
