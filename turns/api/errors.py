"""The one place that gives an error its status, and its body: `{"detail"}`."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.http import HttpRequest, HttpResponse
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, HttpError, ValidationError

from studio import outages
from turns.api.answers import json_answer
from turns.api.auth import NO_TOKEN
from turns.evals.cases import BadEval
from turns.review.approvals import NotAllowed
from turns.review.changes import Invalid, Missing
from turns.runner.endings import Misconfigured, Refused
from turns.store.context.requests import NoSuchStep
from turns.store.erasure.plans import NothingToErase
from turns.store.evals.sets import NoSuchEval
from turns.store.lookup import NoSuchTurn

# An error takes the status of its nearest class.
_STATUSES: dict[type[Exception], int] = {
    NotAllowed: 403,
    Missing: 404,
    NoSuchTurn: 404,
    NoSuchStep: 404,
    NothingToErase: 404,
    NoSuchEval: 404,
    Refused: 409,
    Invalid: 422,
    BadEval: 422,
    Misconfigured: 500,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": str(outages.RETRY_AFTER_S)}}


def error_answer(status: int, detail: str, **headers: str) -> HttpResponse:
    return json_answer({"detail": detail}, status, **_HEADERS.get(status, {}), **headers)


@contextmanager
def refusals_are_invalid() -> Iterator[None]:
    """For making something new, where a refusal is of what was asked and not of the moment."""
    try:
        yield
    except Refused as refusal:
        raise Invalid(str(refusal)) from None


def answer_errors(api: NinjaAPI) -> None:
    for kind in (*_STATUSES, HttpError, ValidationError):
        api.exception_handler(kind)(_answer)


def _answer(request: HttpRequest, error: Exception) -> HttpResponse:
    match error:
        case AuthenticationError():
            return error_answer(401, NO_TOKEN)
        case HttpError():
            return error_answer(error.status_code, str(error))
        case ValidationError():
            causes = (f"{_named(each['loc'])}: {each['msg']}" for each in error.errors)
            return error_answer(422, "; ".join(causes))
    nearest = next(kind for kind in type(error).__mro__ if kind in _STATUSES)
    return error_answer(_STATUSES[nearest], str(error))


def _named(place: tuple[str | int, ...]) -> str:
    """A place in a body begins with the view's name for the body, which callers do not know."""
    source, *path = place
    names = [part for part in path[source == "body" :] if isinstance(part, str)]
    return names[-1] if names else str(source)
