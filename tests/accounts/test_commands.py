"""What the commands do to people and tokens goes on record too."""

import io

import pytest
from django.core.management import CommandError, call_command

from studio.accounts import replay
from studio.accounts.models import Project
from tests.accounts.doing import sign_in, trail
from tests.studios import PASSWORD

pytestmark = pytest.mark.django_db


@pytest.fixture
def run(monkeypatch, quick_hashes):
    def command(*arguments):
        monkeypatch.setattr("sys.stdin", io.StringIO(PASSWORD))
        call_command(*arguments, stdout=io.StringIO())

    return command


def test_the_commands_record_what_they_do(run):
    run("admin", "admin-a")
    run("token", "ci", "--project", "shop")
    run("admin", "admin-b")
    run("admin", "admin-a", "--remove")
    shop = Project.objects.get(name="shop")
    actions = ["created project", "created token", "added studio admin", "removed studio admin"]
    assert [act[:2] for act in trail(shop, *actions)] == [("command line", a) for a in actions]
    assert replay.first_difference(shop.id) is None
    assert sign_in("admin-a", follow=True).status_code == 403
    assert sign_in("admin-b", follow=True).status_code == 200


def test_admin_refuses_a_misleading_name_and_keeps_the_last_admin(run):
    run("admin", "admin-a")
    refused = {"taken": ["studio"], "letters": ["token ci"], "last": ["admin-a", "--remove"]}
    for cause, arguments in refused.items():
        with pytest.raises(CommandError, match=cause):
            run("admin", *arguments)
