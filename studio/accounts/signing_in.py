"""Signing in and out, on the audit trail."""

from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from django.contrib import auth
from django.contrib.auth.models import User
from django.contrib.sessions.backends.db import SessionStore
from django.http import HttpRequest

from studio.accounts.access import Person
from studio.accounts.members import record_everywhere
from turns.record.acts import Did


def sign_in(request: HttpRequest, user: User, how: str) -> None:
    if request.user != user:
        sign_out(request)
    record_everywhere(user, user.username, Did.SIGNED_IN, how=how)
    auth.login(request, user)


def sign_out(request: HttpRequest) -> None:
    if isinstance(user := request.user, User):
        auth.logout(request)  # first, since the act makes sockets look for the session
        record_everywhere(user, user.username, Did.SIGNED_OUT)


def signed_in_now(session_key: str | None) -> Person:
    """Whom a session signs in, read afresh, for a socket that outlives its request."""
    request = HttpRequest()
    request.session = SessionStore(session_key)
    return auth.get_user(request)


class AccountAdapter(DefaultAccountAdapter):  # type: ignore[misc]
    error_messages = DefaultAccountAdapter.error_messages | {
        "username_password_mismatch": "That name and password do not match.",
        "too_many_login_attempts": "Too many attempts. Try again in a few minutes.",
    }

    def pre_authenticate(self, request: HttpRequest, **credentials: Any) -> None:
        """Counts by the upper case, in which PostgreSQL finds a name and a dotless i is an I."""
        super().pre_authenticate(request, username=credentials.get("username", "").upper())

    def login(self, request: HttpRequest, user: User) -> None:
        sign_in(request, user, "password")

    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def is_ajax(self, request: HttpRequest) -> bool:
        return False
