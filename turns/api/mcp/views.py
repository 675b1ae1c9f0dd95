"""Admits the caller, and only then loads the SDK."""

from django.http import HttpRequest, HttpResponseBase
from ninja.errors import HttpError

from studio.accounts.access import Action
from studio.accounts.models import Token
from studio.origins import is_foreign
from turns.api.admission import admitting, body_of_call
lazy from turns.api.mcp.server import answer


@admitting("POST", Action.READ)
def call(request: HttpRequest, token: Token) -> HttpResponseBase:
    if is_foreign(request.headers.get("Origin", ""), request.get_host()):
        raise HttpError(403, "MCP is not served to another site's pages")
    body = body_of_call(request)
    return answer(body, request.headers, token)
