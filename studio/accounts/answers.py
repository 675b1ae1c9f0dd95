"""What the pages of accounts share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from studio.accounts.models import Project
from turns.record.phrases import sentence

View = Callable[..., HttpResponse]


def address(request: HttpRequest, path: str) -> str:
    """Where others reach a path of this studio."""
    return (settings.STUDIO_URL or f"{request.scheme}://{request.get_host()}") + path


def to_project(project: Project) -> HttpResponse:
    return redirect(reverse("turns", query={"project": project.name}))


def in_words(error: ValidationError) -> str:
    return " ".join(map(sentence, error.messages))


def refusal(
    request: HttpRequest, title: str, error: ValidationError, status: int = 403
) -> HttpResponse:
    return render(request, "error.html", {"title": title, "cause": in_words(error)}, status=status)


def refusing(view: View) -> View:
    """Answers a ValidationError that the view has no form for with a page of its own."""

    @wraps(view)
    def answering(request: HttpRequest, **arguments: Any) -> HttpResponse:
        try:
            return view(request, **arguments)
        except ValidationError as error:
            return refusal(request, "Not done", error)

    return answering
