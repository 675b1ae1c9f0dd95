"""OTLP/HTTP: `/v1/traces` and `/v1/logs`."""

from collections.abc import Callable
from functools import partial

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt
from ninja.errors import HttpError

from studio import outages
from studio.accounts.models import Token
from turns.api import intake
from turns.api.auth import authorize_sender
from turns.formats.entries import Unreadable
from turns.formats.otlp import http as otlp_http
from turns.models import Origin
from turns.runner.endings import Misconfigured
from turns.store.commits.ingest import Ingest


@login_not_required
@csrf_exempt
def receive(request: HttpRequest, signal: str, allow_basic: bool = False) -> HttpResponse:
    """Success is sent only once everything that was accepted has been committed."""
    media_type = request.content_type or ""
    answer_type = otlp_http.JSON if media_type == otlp_http.JSON else otlp_http.PROTOBUF
    try:
        body = _handle_request(request, signal, media_type, allow_basic)
    except HttpError as error:
        status = error.status_code
        headers = {
            401: {"WWW-Authenticate": "Bearer"},
            405: {"Allow": "POST"},
            503: {"Retry-After": str(outages.RETRY_AFTER_S)},
        }
        body = otlp_http.failure(answer_type, status, str(error))
        return HttpResponse(body, answer_type, status, headers=headers.get(status))
    return HttpResponse(body, answer_type)


def _handle_request(request: HttpRequest, signal: str, media_type: str, allow_basic: bool) -> bytes:
    if signal not in ("traces", "logs"):
        raise HttpError(404, "the studio takes /v1/traces and /v1/logs")
    if request.method != "POST":
        raise HttpError(405, "OTLP is sent by POST")
    token = authorize_sender(request.headers.get("Authorization", ""), allow_basic)
    if media_type not in (otlp_http.JSON, otlp_http.PROTOBUF):
        raise HttpError(415, f"the content type must be {otlp_http.PROTOBUF} or {otlp_http.JSON}")
    return ingest_request(token, signal, media_type, partial(intake.read_body, request))


def ingest_request(
    token: Token, signal: str, media_type: str, load_body: Callable[[], bytes]
) -> bytes:
    """Commit an export request from HTTP or gRPC, and return the encoded response.

    Raise HttpError if the request as a whole fails.
    """
    with intake.acquire_body(load_body) as body:
        ingest = Ingest(token.project_id, token.actor, Origin.LIVE)
        try:
            ingest.take_sent("", body, partial(otlp_http.split, media_type, signal))
            receipt = ingest.finish()
        except Unreadable as error:
            raise HttpError(400, str(error)) from None
        except Misconfigured as error:  # an exporter tries again, and may reach another server
            raise HttpError(503, str(error)) from None
    causes = "; ".join(dict.fromkeys(refusal.cause for refusal in receipt.refusals))
    return otlp_http.success(media_type, signal, receipt.refused, causes)
