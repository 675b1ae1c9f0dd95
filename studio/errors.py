"""The answers to requests that cannot be served."""

import sys

from django.core.exceptions import DisallowedHost, RequestDataTooBig
from django.db import connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils.log import log_response

from studio import outages
from turns.api.intake import too_large
from turns.record import limits
from turns.record.phrases import sentence


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, DisallowedHost):
        cause = "This studio does not answer to that host name. Set STUDIO_URL to its address.\n"
        return HttpResponse(cause, content_type="text/plain", status=400)
    if isinstance(exception, RequestDataTooBig):
        cause = too_large(limits.BODY_BYTES)
        return outages.in_plain_words(cause, 413, request.path, request.content_type or "")
    return _answer(request, 400, "Bad request", "The request could not be understood.")


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _answer(request, 403, "Not allowed", str(exception))


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    cause = f"This form is out of date, or came from another site: reload its page. {reason}"
    if request.headers.get("HX-Request"):  # the page's script shows plain text as it stands
        return HttpResponse(cause, content_type="text/plain", status=403)
    return _answer(request, 403, "Not done", cause)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _answer(request, 404, "Not found", "There is nothing here that you can open.")


def server_error(request: HttpRequest) -> HttpResponse:
    """Django calls it for whatever a view or a middleware raises, so every route has its 503."""
    if not (cause := outages.noted(sys.exception())):
        return _fault(request)
    if pool := getattr(connection, "pool", None):
        pool.check()  # it would otherwise find its dead connections one by one, with pauses
    response = outages.answer(cause, request.path, request.content_type or "")
    if request.method == "POST" and request.headers.get("HX-Request"):  # as for a stale form
        response.content, response["Content-Type"] = sentence(cause), "text/plain"
    # A response is logged only once, so this keeps Django from adding a traceback.
    log_response("Unavailable: %s", request.path, response=response, level="info")
    return response


def _fault(request: HttpRequest) -> HttpResponse:
    """The page gets the request for its theme, and no user, whose lookup may be what failed."""
    cause = "the studio failed; its log names the cause"
    response = outages.for_programs(cause, 500, request.path, request.content_type or "")
    return response or HttpResponse(render_to_string("500.html", {"request": request}), status=500)


def _answer(request: HttpRequest, status: int, title: str, cause: str) -> HttpResponse:
    if request.path.startswith("/api/"):
        return JsonResponse({"detail": cause}, status=status)
    return render(request, "error.html", {"title": title, "cause": cause}, status=status)
