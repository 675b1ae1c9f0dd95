"""The routes that a Langfuse SDK calls, under `/api/public/`. Its secret key is a studio token."""

from collections.abc import Callable
from functools import wraps

import msgspec
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.views.decorators.csrf import csrf_exempt
from ninja.errors import HttpError

from studio.accounts.models import Token
from turns.api import otlp
from turns.api.answers import json_answer
from turns.api.auth import authorize_sender

NO_SCORES = "Turn Studio does not store Langfuse scores"
_URL_SAFE = str.maketrans("+/", "-_")
_MEDIA_ID_LENGTH = 22

TokenView = Callable[[HttpRequest, Token], HttpResponse]


class _MediaRequest(msgspec.Struct):
    sha256_hash: str = msgspec.field(name="sha256Hash")


def _require_sender(method: str) -> Callable[[TokenView], Callable[[HttpRequest], HttpResponse]]:
    """Check the token and `method`, and return errors in Langfuse's shape, `{"message"}`."""

    def decorate(view: TokenView) -> Callable[[HttpRequest], HttpResponse]:
        @csrf_exempt
        @login_not_required
        @wraps(view)
        def handle(request: HttpRequest) -> HttpResponse:
            try:
                token = authorize_sender(request.headers.get("Authorization", ""), allow_basic=True)
                if request.method != method:
                    return json_answer({"message": f"this takes {method}"}, 405, Allow=method)
                return view(request, token)
            except HttpError as error:
                return json_answer({"message": str(error)}, error.status_code)
            except (ValueError, RecursionError) as error:
                return json_answer({"message": f"the body is invalid: {error}"}, 400)

        return handle

    return decorate


@_require_sender("GET")
def list_projects(request: HttpRequest, token: Token) -> HttpResponse:
    """Return the token's project, for the SDK's `auth_check` and `get_trace_url`."""
    name, organization = token.project.name, {"id": "turn-studio", "name": "Turn Studio"}
    project = {"id": name, "name": name, "organization": organization, "metadata": {}}
    return json_answer({"data": [project]})


@_require_sender("POST")
def skip_media_upload(request: HttpRequest, token: Token) -> HttpResponse:
    """Return no `uploadUrl`, so that the SDK skips the upload. The span keeps its reference."""
    digest = msgspec.json.decode(request.body, type=_MediaRequest).sha256_hash
    media_id = digest.translate(_URL_SAFE)[:_MEDIA_ID_LENGTH]
    return json_answer({"mediaId": media_id, "uploadUrl": None}, 201)


@_require_sender("POST")
def reject_scores(request: HttpRequest, token: Token) -> HttpResponse:
    """Reject a batch with status 207, the only response whose message the SDK logs."""
    if not request.body.lstrip().startswith(b"["):
        raise HttpError(400, NO_SCORES)
    score_count = len(msgspec.json.decode(request.body, type=list[msgspec.Raw]))
    result = {"accepted": 0, "rejected": score_count, "errors": [{"message": NO_SCORES}]}
    return json_answer(result, 207)


@csrf_exempt
@login_not_required
def reject_unsupported_route(request: HttpRequest, route: str) -> HttpResponse:
    message = "of Langfuse's API, Turn Studio supports only traces, sent by SDK version 3 or later"
    return json_answer({"message": message}, 404)


urlpatterns = [
    path("otel/v1/<path:signal>", otlp.receive, {"allow_basic": True}),
    path("projects", list_projects),
    path("media", skip_media_upload),
    path("scores", reject_scores),
    path("<path:route>", reject_unsupported_route),
]
