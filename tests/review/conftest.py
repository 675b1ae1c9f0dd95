import json

import pytest
from django.contrib.auth.models import User
from django.test import Client

from studio.accounts import members
from studio.accounts.credentials import issue_token
from tests.records import send


@pytest.fixture
def person(project):
    """Makes a member, and gives a client that is signed in as them."""

    def make(name, role="reviewer"):
        user = User.objects.create(username=name)
        members.add(project, user, role, "tests")
        client = Client(headers={"HX-Request": "true"})
        client.force_login(user)
        return client

    return make


@pytest.fixture
def sent(project):
    """Sends a record, and gives the id of its turn."""
    return lambda record, **options: next(iter(send(project, record, **options).turns))


@pytest.fixture
def api(project):
    """Calls the JSON API with a reviewer's token, checks the status, and gives the answer."""
    client = Client(headers={"Authorization": f"Bearer {issue_token(project, 'bot', 'reviewer')}"})

    def call(line, status=200, **body):
        method, path = line.split()
        answer = client.generic(method, f"/api/v1/{path}", json.dumps(body), "application/json")
        assert answer.status_code == status, answer.content
        return answer.json() if answer.content else None

    return call
