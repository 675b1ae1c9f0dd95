from django.http import HttpRequest
from ninja.errors import HttpError
from ninja.security import HttpBearer

from studio.accounts.access import Action, token_may
from studio.accounts.credentials import token_of
from studio.accounts.models import Token

NO_TOKEN = "send a valid token as `Authorization: Bearer TOKEN`"
NO_SECRET_KEY = "send a valid token as the secret key, which is the password of HTTP Basic"


class TokenRequest(HttpRequest):
    auth: Token


class May(HttpBearer):
    """Admits a token whose role allows an action."""

    def __init__(self, action: Action) -> None:
        super().__init__()
        self.action = action

    def authenticate(self, request: HttpRequest, token: str) -> Token | None:
        found = token_of(request.headers["Authorization"])
        if found:
            _check_role(found, self.action)
        return found


def authorize_sender(authorization: str, allow_basic: bool = False) -> Token:
    """Return the token in `authorization` if it may send records. Raise 401 or 403 otherwise."""
    if not (token := token_of(authorization, allow_basic)):
        raise HttpError(401, NO_SECRET_KEY if allow_basic else NO_TOKEN)
    _check_role(token, Action.SEND)
    return token


def _check_role(token: Token, action: Action) -> None:
    if not token_may(token, action):
        roles = ", ".join(action.value)
        raise HttpError(403, f"this token's role is {token.role}; this needs one of: {roles}")
