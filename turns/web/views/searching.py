from django.http import HttpRequest, HttpResponse, JsonResponse

from turns.store.searching.suggestions import completions
from turns.web import pages
from turns.web.pages import page


@page
def suggestions(request: HttpRequest, project: str) -> HttpResponse:
    found = pages.named(pages.readable(request).values(), project)
    return JsonResponse({"items": completions(found.id, request.GET.get("q", ""))})
