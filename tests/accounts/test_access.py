from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from studio.accounts.credentials import issue_owner_link, issue_token
from studio.accounts.models import SignInLink, Token

pytestmark = pytest.mark.django_db


def test_a_token_is_stored_only_as_a_digest(project):
    secret = issue_token(project, "tests", "ingest")
    assert secret[-20:] not in repr(list(Token.objects.values()))


def test_a_link_signs_in_once_and_not_for_long(project):
    link, late = issue_owner_link(), issue_owner_link()
    assert Client().get(link, follow=True).status_code == 200
    assert Client().get(link).status_code == 403
    SignInLink.objects.update(expires=timezone.now() - timedelta(seconds=1))
    assert Client().get(late).status_code == 403


def test_another_host_is_refused(client):
    response = client.get("/healthz", headers={"Host": "elsewhere.example"})
    assert (response.status_code, b"STUDIO_URL" in response.content) == (400, True)


def test_every_answer_carries_the_strict_policy(client):
    policy = client.get("/sign-in/")["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'; script-src 'self';")
    assert "unsafe" not in policy
