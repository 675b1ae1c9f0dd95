"""The ways in and out: passwords, links, invitations and OpenID Connect."""

from typing import Any

from allauth.account.utils import get_next_redirect_url
from allauth.account.views import LoginView
from allauth.decorators import rate_limit
from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from studio.accounts import forms, invitations, members, names, passwords, provider, signing_in
from studio.accounts.access import role_in
from studio.accounts.answers import in_words, refusing, to_project
from studio.accounts.credentials import redeem_link

with_form = require_http_methods(["GET", "HEAD", "POST"])


class SignIn(LoginView):  # type: ignore[misc]
    template_name = "sign_in.html"
    http_method_names = ["get", "head", "post"]

    def get_context_data(self, **context: Any) -> Any:
        ways = {"embedded": settings.EMBEDDED, "oidc": settings.OIDC_NAME}
        has_passwords = User.objects.exclude(password__startswith="!").exists
        return super().get_context_data(**context, **ways, has_passwords=has_passwords)

    def form_invalid(self, form: Any) -> Any:
        response = super().form_invalid(form)
        if form.has_error("__all__", "too_many_login_attempts"):
            response.status_code = 429
        return response


@login_not_required
@require_GET
def sign_in_by_link(request: HttpRequest, secret: str) -> HttpResponse:
    if user := redeem_link(secret):
        signing_in.sign_in(request, user, "link")
    elif not request.user.is_authenticated:
        return render(request, "sign_in.html", {"embedded": True, "spent": True}, status=403)
    return redirect(reverse("turns", query=request.GET))


@require_POST
def sign_out(request: HttpRequest) -> HttpResponse:
    signing_in.sign_out(request)
    return redirect(settings.LOGIN_URL)


@login_not_required
@with_form
@refusing
def invitation(request: HttpRequest, secret: str) -> HttpResponse:
    """Opening the link uses nothing up, since chat programs open links to preview them."""
    found = invitations.of(secret)
    role = role_in(request.user, found.project_id)
    context = {"invitation": found, "role_held": role, "oidc": settings.OIDC_NAME}
    if request.method != "POST":
        return render(request, "accounts/invitation.html", context)
    try:
        return _accept(request, secret)
    except ValidationError as error:
        context["problem"] = in_words(error)
        return render(request, "accounts/invitation.html", context, status=400)


def _accept(request: HttpRequest, secret: str) -> HttpResponse:
    if isinstance(request.user, User):
        return to_project(members.join(secret, request.user))
    user = forms.newcomer(request.POST)
    if "oidc" in request.POST:
        return provider.start(request, invitation=secret, name=user.username)
    user.set_password(forms.PasswordForm(request.POST).password_for(user))
    with transaction.atomic():
        names.claim(user)
        project = members.join(secret, user)
    signing_in.sign_in(request, user, "invitation")
    return to_project(project)


@login_not_required
@with_form
@refusing
def new_password(request: HttpRequest, secret: str) -> HttpResponse:
    link = passwords.link_of(secret)
    if request.method != "POST":
        return render(request, "accounts/new_password.html", {"link": link})
    try:
        passwords.reset(link, forms.PasswordForm(request.POST).password_for(link.user))
    except ValidationError as error:
        context = {"link": link, "problem": in_words(error)}
        return render(request, "accounts/new_password.html", context, status=400)
    signing_in.sign_in(request, link.user, "password link")
    return redirect("turns")


@login_not_required
@require_POST
@rate_limit(action="login")  # type: ignore[untyped-decorator]
def oidc_start(request: HttpRequest) -> HttpResponse:
    return provider.start(request, get_next_redirect_url(request))


@login_not_required
@require_GET
def oidc_callback(request: HttpRequest) -> HttpResponse:
    return provider.finish(request)
