"""Tries every URL and socket route as every kind of caller. routes/ says who may use each."""

import json
import pkgutil
import re
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module

import pytest
from asgiref.sync import async_to_sync
from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.test import Client
from django.urls import URLResolver, get_resolver, resolve
from django.utils.http import urlencode

from studio.accounts.credentials import issue_token
from studio.accounts.models import Member, Role
from studio.urls import socket_urlpatterns
from tests.accounts import routes, sockets
from tests.records import answered, new_project, send
from turns.models import RootTurn
from turns.store import seals

pytestmark = [
    pytest.mark.django_db,
    pytest.mark.usefixtures("quick_hashes"),
]

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
PRIVATE = "kumquat"  # a word that only the project's turn has
DECLARED = [
    route
    for module in pkgutil.iter_modules(routes.__path__)
    for route in import_module(f"{routes.__name__}.{module.name}").ROUTES
]
OVER_HTTP = [route for route in DECLARED if route.method != "SOCKET"]


def patterns(listed, prefix="/"):
    for each in listed:
        if isinstance(each, URLResolver):
            yield from patterns(each.url_patterns, prefix + str(each.pattern))
        else:
            yield prefix + str(each.pattern)


@dataclass(frozen=True)
class Caller:
    by: str
    role: str = ""
    is_stranger: bool = False  # has that role in another project only

    def __repr__(self):
        return f"{self.by} {self.role}{' of another project' * self.is_stranger}"


SIGNED_OUT, WRONG_TOKEN = Caller("nothing"), Caller("wrong token")


@contextmanager
def rolled_back():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


class Stage:
    """The world, and the headers of each caller."""

    def __init__(self):
        project, self.client = new_project(), Client()
        send(project, answered(f"{PRIVATE} " * 100))
        self.world = routes.World(project, RootTurn.objects.get(project=project), {})
        self.callers = {SIGNED_OUT: {}, WRONG_TOKEN: {"Authorization": "Bearer wrong"}}
        for role in Role.values:
            self.world.people[role] = self._add_callers(project, role, is_stranger=False)
        self._add_callers(new_project(), "admin", is_stranger=True)

    def _add_callers(self, project, role, is_stranger):
        user = User.objects.create(username=f"{role}-{project.name}", password="!")
        Member.objects.create(project=project, user=user, role=role)
        (browser := Client()).force_login(user)
        cookie = f"{settings.SESSION_COOKIE_NAME}={browser.session.session_key}"
        bearer = f"Bearer {issue_token(project, role, role)}"
        self.callers[Caller("cookie", role, is_stranger)] = {"Cookie": cookie}
        self.callers[Caller("token", role, is_stranger)] = {"Authorization": bearer}
        return user

    def _made(self, value):
        return value(self.world) if callable(value) else value

    def parts_of(self, route):
        """Makes what the route needs, and returns the path, query and data of a good request."""
        project, turn = self.world.project, self.world.turn
        id = turn.thread_id if "/threads/<id>" in route.pattern else turn.id
        given = {name: self._made(value) for name, value in route.values.items()}
        values = {"project": project.name, "id": id} | given
        path = re.sub(r"<(?:\w+:)?(\w+)>", lambda found: str(values[found[1]]), route.pattern)
        assert f"/{resolve(path).route}" == route.pattern, "another route answers at this address"
        query, data = self._made(route.query) or {}, self._made(route.data) or {}
        return path, query if route.by == "token" else {"project": project.name} | query, data

    def request_for(self, route):
        """Returns a function that sends the route's request as some caller."""
        project, (path, query, data) = self.world.project, self.parts_of(route)
        if route.by == "token":
            body, kind = json.dumps(data), "application/json"
        else:
            body, kind = urlencode(data, doseq=True), "application/x-www-form-urlencoded"
        address, head = f"{path}?{urlencode(query, doseq=True)}", seals.head(project.id)

        def request(caller, method=route.method, checks_csrf=False):
            self.client.cookies.clear()
            self.client.handler.enforce_csrf_checks = checks_csrf
            headers = route.headers | self.callers[caller]
            with rolled_back():
                sent = "" if method == "GET" else body
                response = self.client.generic(method, address, sent, kind, headers=headers)
                response.wrote = seals.head(project.id) != head
            return response

        return request


@pytest.fixture(scope="module")
def stage(django_db_setup, django_db_blocker):
    with django_db_blocker.unblock(), rolled_back():
        yield Stage()


def expected(route, caller):
    """The statuses that a caller may get, and whether the project is open to them."""
    gives = route.gives if isinstance(route.gives, tuple) else (route.gives,)
    if route.by == "nothing":
        return gives, False
    if caller.by != route.by:
        return ("sign in",) if route.by == "cookie" else (401,), False
    cannot_see = caller.is_stranger or (caller.by == "cookie" and caller.role not in routes.READ)
    if route.in_project and cannot_see:
        return (404,), False
    if caller.role not in route.roles:
        return (403,), False
    return gives, not caller.is_stranger


def test_every_route_is_declared():
    """If this fails, add a line for the route to a module of tests/accounts/routes/."""
    assert {route.pattern for route in OVER_HTTP} == set(patterns(get_resolver().url_patterns))
    declared_sockets = {route.pattern for route in DECLARED if route.method == "SOCKET"}
    assert declared_sockets == set(patterns(socket_urlpatterns))


@pytest.mark.parametrize("route", OVER_HTTP, ids=str)
def test_a_route_admits_only_those_declared(stage, route):
    request = stage.request_for(route)
    for caller in stage.callers:
        response, (statuses, is_open) = request(caller), expected(route, caller)
        to_sign_in = response.get("Location", "").startswith("/sign-in/?next=")
        assert ("sign in" if to_sign_in else response.status_code) in statuses, caller
        if not is_open:
            assert response.streaming or PRIVATE.encode() not in response.content, caller
            assert not response.wrote or route.by == "nothing", caller
    if route.by == "cookie" and route.method != "GET":
        assert request(Caller("cookie", "admin"), checks_csrf=True).status_code == 403


@pytest.mark.parametrize("route", {each.pattern: each for each in OVER_HTTP}.values(), ids=str)
def test_an_address_takes_no_method_but_those_declared(stage, route):
    request, admin = stage.request_for(route), Caller(route.by, "admin")
    declared = {each.method for each in OVER_HTTP if each.pattern == route.pattern}
    for method in set(METHODS) - declared:
        status = request(admin if admin in stage.callers else SIGNED_OUT, method).status_code
        assert status == 405 or status == route.gives == 404, f"{method} is not declared"


@pytest.mark.parametrize("route", [each for each in DECLARED if each.method == "SOCKET"], ids=str)
def test_a_socket_admits_only_those_declared(stage, route):
    @async_to_sync
    async def admits(headers):
        query = f"project={stage.world.project.name}"
        async with sockets.opened(route.pattern, query, headers) as socket:
            return socket is not None

    assert {caller for caller, headers in stage.callers.items() if admits(headers)} == {
        caller
        for caller in stage.callers
        if caller.by == route.by and caller.role in route.roles
        if not (caller.is_stranger and route.in_project)
    }
