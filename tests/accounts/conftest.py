import secrets

import pytest
from django.contrib.auth.models import User
from django.test import Client

from studio.accounts import members
from tests.studios import PASSWORD


@pytest.fixture
def quick_hashes(settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


@pytest.fixture
def person(project, quick_hashes):
    """Makes a member with a password, and returns a browser in which they are signed in."""

    def make(role, name=None, of=project):
        browser = Client()
        browser.user = User.objects.create_user(
            name or f"{role}-{secrets.token_hex(3)}", "", PASSWORD
        )
        members.add(of, browser.user, role, "tests")
        browser.member = of.members.get(user=browser.user)
        browser.force_login(browser.user)
        return browser

    return make
