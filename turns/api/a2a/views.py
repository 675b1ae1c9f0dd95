"""The two routes of each agent. They admit the caller, and only then load the SDK."""

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase
from django.urls import path, reverse
from ninja.errors import HttpError

from studio.accounts.access import Action
from studio.accounts.models import Token
from turns.api.a2a.tasks import Tasks
from turns.api.admission import admitting, body_of_call
from turns.api.answers import json_answer
from turns.jobs.remotes.registry import with_remotes
from turns.jobs.setup import configured_app
lazy from turns.api.a2a.cards import card_of
lazy from turns.api.a2a.wire import answer


def _tasks(request: HttpRequest, token: Token, agent: str) -> Tasks:
    app = with_remotes(configured_app(), token.project_id)
    if agent not in (each.name for each in app.agents):
        raise HttpError(404, "this project has no agent with that name")
    return Tasks(app, agent, token, request.headers["Authorization"])


@admitting("GET", Action.READ)
def card(request: HttpRequest, token: Token, agent: str) -> HttpResponseBase:
    tasks = _tasks(request, token, agent)
    where = reverse("a2a", args=[tasks.agent])
    url = settings.STUDIO_URL + where if settings.STUDIO_URL else request.build_absolute_uri(where)
    return json_answer(card_of(tasks.app.agent(tasks.agent), url))


@admitting("POST", Action.RUN)
def call(request: HttpRequest, token: Token, agent: str) -> HttpResponseBase:
    tasks, body = _tasks(request, token, agent), body_of_call(request)
    version = request.headers.get("A2A-Version") or request.GET.get("A2A-Version", "")
    return answer(body, version, tasks)


urlpatterns = [
    path("<agent>", call, name="a2a"),
    path("<agent>/.well-known/agent-card.json", card),
]
