"""A person's own page: their projects, their password, and their identity at the provider."""

from typing import Any, cast

from allauth.decorators import rate_limit
from allauth.socialaccount.models import SocialAccount
from django.conf import settings
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from studio.accounts import access, forms, passwords, projects, provider
from studio.accounts.answers import in_words, refusing


def person(request: HttpRequest) -> User:
    """Whoever is signed in, in a view that needs a sign-in."""
    return cast(User, request.user)


@require_safe
def account(request: HttpRequest) -> HttpResponse:
    return _draw(request, changed="changed" in request.GET)


@require_POST
@rate_limit(action="change_password")  # type: ignore[untyped-decorator]
def change_password(request: HttpRequest) -> HttpResponse:
    user = person(request)
    try:
        if not user.check_password(request.POST.get("current", "")):
            raise ValidationError("that is not your current password")
        passwords.change(user, forms.PasswordForm(request.POST).password_for(user), user.username)
    except ValidationError as error:
        return _draw(request, 400, password_problem=in_words(error))
    update_session_auth_hash(request, user)
    return redirect(reverse("account", query={"changed": "yes"}))


@require_POST
def create_project(request: HttpRequest) -> HttpResponse:
    if not access.may_create_projects(request.user):
        raise PermissionDenied("Only an admin can create a project.")
    try:
        project = projects.create(forms.NameForm(request.POST).accepted()["name"], person(request))
    except ValidationError as error:
        return _draw(request, 400, project_problem=in_words(error))
    return redirect("settings", project.name)


@require_POST
def connect(request: HttpRequest) -> HttpResponse:
    return provider.start(request, connect=request.user.pk)


@require_POST
@refusing
def disconnect(request: HttpRequest) -> HttpResponse:
    user = person(request)
    if not user.has_usable_password():
        raise ValidationError("you have no password, so you could not sign in again")
    passwords.disconnect_identity(user, user.username)
    return redirect("account")


def _draw(request: HttpRequest, status: int = 200, **context: Any) -> HttpResponse:
    user = person(request)
    context |= {
        "memberships": user.memberships.select_related("project").order_by("project__name"),
        "may_create": access.may_create_projects(user),
        "oidc": settings.OIDC_NAME,
        "connected": SocialAccount.objects.filter(user=user, provider=settings.OIDC_ID).exists(),
    }
    return render(request, "accounts/account.html", context, status=status)
