"""The JSON API, put together from its routers."""

from collections.abc import Callable
from functools import wraps

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponseBase, HttpResponseNotAllowed
from ninja import NinjaAPI

from studio.accounts.access import Action
from turns.api.auth import May
from turns.api.errors import answer_errors, error_answer
from turns.api.routers import (
    audit,
    causes,
    context,
    evals,
    forks,
    privacy,
    reading,
    remotes,
    reviewing,
    running,
    sending,
)

View = Callable[..., HttpResponseBase]

api = NinjaAPI(title="Turn Studio", version="1", auth=May(Action.READ), openapi_url=None)
answer_errors(api)
for area in (
    sending,
    reading,
    context,
    causes,
    running,
    forks,
    remotes,
    evals,
    reviewing,
    audit,
    privacy,
):
    api.add_router("", area.router)


def _for_programs(view: View) -> View:
    """It takes a token instead of a sign-in, and refuses a method in JSON too."""

    @login_not_required
    @wraps(view)
    def answer(request: HttpRequest, **named: str) -> HttpResponseBase:
        response = view(request, **named)
        if isinstance(response, HttpResponseNotAllowed):
            return error_answer(405, f"this takes {response['Allow']}", Allow=response["Allow"])
        return response

    return answer


urls = api.urls
for pattern in urls[0]:
    pattern.callback = _for_programs(pattern.callback)  # type: ignore[arg-type]
