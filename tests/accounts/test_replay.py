"""Members, invitations, tokens and settings that were changed behind the studio's back."""

import pytest
from django.contrib.auth.models import User
from django.db import connection

from studio.accounts import invitations, members, projects, replay
from studio.accounts.credentials import issue_token
from studio.accounts.digests import new_secret

pytestmark = [pytest.mark.both_modes, pytest.mark.django_db]

FORGERIES = {
    "member outsider was not added": "INSERT INTO accounts_member (project_id, user_id, role)"
    " SELECT p.id, u.id, 'admin' FROM accounts_project p, auth_user u WHERE username = 'outsider'",
    "member admin-a has been changed": "UPDATE accounts_member SET role = 'viewer'",
    "member admin-a is missing": "DELETE FROM accounts_member",
    "member other was not added": "UPDATE auth_user SET username = 'other'"
    " WHERE username = 'admin-a'",
    "studio admin outsider was not": "UPDATE auth_user SET is_superuser = true"
    " WHERE username = 'outsider'",
    "studio admin chief is missing": "UPDATE auth_user SET is_superuser = false",
    "token forged was not added": "INSERT INTO accounts_token (project_id, name, role, digest,"
    " approves_own, \"by\") SELECT id, 'forged', 'admin', 'd', false, 'x' FROM accounts_project",
    "token ci has been changed": "UPDATE accounts_token SET role = 'admin'",
    "token ci has been": "UPDATE accounts_token SET digest = 'another'",
    "token ci is missing": "DELETE FROM accounts_token",
    "has been changed": "UPDATE accounts_invitation SET role = 'admin'",
    "setting second_approver has been": "UPDATE accounts_project SET second_approver = false",
    "setting retention_days has been": "UPDATE accounts_project SET retention_days = 1",
}


@pytest.fixture
def project(db):
    members.set_studio_admin(User(username="chief"), True, "tests")
    User.objects.create(username="outsider")
    made = projects.create("kept", User.objects.create(username="admin-a"))
    issue_token(made, "ci", "ingest")
    invitations.invite(made, "viewer", "admin-a")
    projects.change_settings(made, "admin-a", second_approver=True)
    assert replay.first_difference(made.id) is None
    return made


@pytest.mark.parametrize("named", FORGERIES)
def test_a_row_that_no_act_accounts_for_is_named(project, named):
    with connection.cursor() as cursor:
        cursor.execute(FORGERIES[named])
    assert named in replay.first_difference(project.id)


def test_a_forged_invitation_shows_even_after_it_is_used(project):
    secret, digest = new_secret()
    project.invitations.update(digest=digest, role="admin")
    members.join(secret, User.objects.get(username="outsider"))
    assert "outsider used an invitation that no act made" in replay.first_difference(project.id)
