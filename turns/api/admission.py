"""Lets a view that hands over to a protocol's SDK take tokens as the JSON API does."""

import re
from collections.abc import Callable
from functools import wraps

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponseBase
from django.views.decorators.csrf import csrf_exempt
from ninja.errors import AuthenticationError, HttpError

from studio.accounts.access import Action
from turns.api.auth import May
from turns.api.errors import error_answer
from turns.api.routes import api
from turns.record import limits
from turns.runner.endings import Misconfigured

View = Callable[..., HttpResponseBase]

_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)


def admitting(method: str, action: Action) -> Callable[[View], View]:
    """The view gets the token after the request."""

    def decorate(view: View) -> View:
        @csrf_exempt
        @login_not_required
        @wraps(view)
        def admit(request: HttpRequest, **named: str) -> HttpResponseBase:
            try:
                if not (token := May(action)(request)):
                    raise AuthenticationError
                if request.method != method:
                    return error_answer(405, f"this takes {method}", Allow=method)
                return view(request, token, **named)
            except (HttpError, Misconfigured) as error:
                return api.on_exception(request, error)

        return admit

    return decorate


def body_of_call(request: HttpRequest) -> bytes:
    """The SDKs decode it value by value on the server's loop, where nothing else runs meanwhile."""
    if len(body := request.body) > limits.CALL_VALUES:
        # Read as UTF-16, which the SDKs would also take, no string could be told from the rest.
        signs = body if b"\0" in body else _STRING.sub(b"", body)
        if sum(map(signs.count, b",[{")) > limits.CALL_VALUES:
            raise HttpError(413, f"the call holds over {limits.CALL_VALUES:,} values")
    return body
