"""Opens everything that shows a project's turns, as a person and as a program."""

import html
import re

from asgiref.sync import async_to_sync
from django.contrib.auth.models import User
from django.test import Client

from studio.accounts import members
from studio.accounts.credentials import issue_token
from turns.models import Finding, RootTurn

TABS = ["", "/records", "/events", "/state", "/task", "/fork", "/eval-case", "/export", "/bundle"]
OF_PROJECT = ["/", "/causes", "/events", "/review", "/audit", "/approvals", "/inbox"]
_LOADED_LATER = re.compile(r'hx-get="(/(?:projects|turns)/[^"]+)"')


def admin_of(project):
    """A client with both a sign-in and a token."""
    user = User.objects.create(username=f"admin-{project.name}")
    members.add(project, user, "admin", "tests")
    client = Client(headers={"Authorization": f"Bearer {issue_token(project, 'tests', 'admin')}"})
    client.force_login(user)
    return client


def addresses(project):
    yield from (f"{path}?project={project.name}" for path in OF_PROJECT)
    yield from (f"/api/v1/{path}" for path in ("turns", "overview", "causes", "audit.csv?claims=1"))
    for finding in Finding.objects.filter(project=project).order_by("cause")[:2]:
        yield f"/causes/{finding.cause}?project={project.name}"
    turns = list(RootTurn.objects.filter(project=project).order_by("time")[:2])
    for turn in turns:
        yield from (f"/turns/{turn.id}{tab}" for tab in TABS)
        yield f"/threads/{turn.thread_id}"
        yield f"/compare?a={turn.id}&b={turns[0].id}"
        yield f"/api/v1/threads/{turn.thread_id}/growth"
        for path in ("", "/steps/1/request", "/steps/2/changes", "/fork"):
            yield f"/api/v1/turns/{turn.id}{path}"


def visited(client, waiting, later=3):
    """Each address with its response and body, and so for some of the parts that load later."""
    waiting = list(waiting)
    for address in waiting:
        response = client.get(address)
        assert response.status_code < 500, address
        yield address, response, (body := body_of(response).decode(errors="replace"))
        found = dict.fromkeys(map(html.unescape, _LOADED_LATER.findall(body)))
        waiting += [each for each in found if each not in waiting][:later]


def body_of(response):
    async def read():
        return b"".join([chunk async for chunk in response.streaming_content])

    is_async = response.streaming and response.is_async
    return async_to_sync(read)() if is_async else response.getvalue()
