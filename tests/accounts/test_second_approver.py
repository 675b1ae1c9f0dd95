"""A project can require that a write is approved by somebody other than who asked for it."""

import pytest
from django.test import Client

from studio.accounts.credentials import issue_token, revoke_token
from tests.accounts.doing import change, trail
from tests.runs import Queued, calls
from tests.web.agents import APP
from turns.jobs.foreground import run_here
from turns.jobs.setup import configured_app
from turns.review import approvals
from turns.runner.chain import ModelChain

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture(autouse=True)
def admin(settings, person, project):
    settings.AGENTS, settings.HAS_WORKERS = "tests.web.agents:APP", False
    configured_app.cache_clear()
    change(
        browser := person("admin", "admin-a"), project, "settings/approvals", second_approver="on"
    )
    yield browser
    configured_app.cache_clear()


def waiting(project, caller):
    chain = ModelChain([Queued("queued", hand=[calls(("deploy", {"target": "prod"}))])])
    return run_here(APP, chain, project, caller, "hand", "Go.")


def decide(browser, turn, verdict="approve"):
    return browser.post(
        f"/turns/{turn}/decide", {"call": "1.1", "verdict": verdict, "reason": "So."}
    )


def test_who_asked_cannot_approve_and_the_page_says_so(admin, person, project):
    turn, other = waiting(project, "admin-a"), person("operator", "operator-a")
    for path in ("/approvals", f"/turns/{turn}"):
        assert "somebody else must approve" in (mine := admin.get(path).text)
        assert 'value="approve"' not in mine
        assert 'value="approve"' in other.get(path).text
    assert "may not approve" in decide(admin, turn).text
    assert decide(other, turn).status_code == 302
    assert [actor for actor, *_ in trail(project, "approved")] == ["operator-a"]


def test_who_asked_can_reject_and_can_approve_once_the_rule_is_off(admin, project):
    assert decide(admin, waiting(project, "admin-a"), "reject").status_code == 302
    change(admin, project, "settings/approvals")
    assert decide(admin, waiting(project, "admin-a")).status_code == 302
    assert [detail for *_, detail in trail(project, "changed settings")] == [
        {"second_approver": True},
        {"second_approver": False},
    ]


def may_approve(secret, turn):
    decision = {"call": "1.1", "approved": True, "reason": "Mine."}
    program = Client(headers={"Authorization": f"Bearer {secret}"})
    answer = program.post(f"/api/v1/turns/{turn}/decisions", decision, "application/json")
    assert answer.status_code == 403 or answer.status_code < 300
    return answer.status_code != 403


def test_the_rule_outweighs_a_tokens_own_right(project):
    secret, turn = issue_token(project, "bot", "operator", True), waiting(project, "token bot")
    assert (may_approve(secret, turn), len(approvals.pending(project.id))) == (False, 1)
    assert may_approve(issue_token(project, "nobodys", "operator"), turn)


def test_a_token_counts_as_its_maker_even_once_it_is_revoked(admin, project):
    issue_token(project, "asks", "operator", by="admin-a")
    turn = waiting(project, "token asks")
    revoke_token(project.tokens.get(), "admin-a")
    assert "may not approve" in decide(admin, turn).text
    assert "A token that you made started" in (page := admin.get(f"/turns/{turn}").text)
    assert 'value="approve"' not in page
    assert 'data-reason="approval"' not in admin.get("/inbox").text

    own, others = (issue_token(project, by, "operator", by=by) for by in ("admin-a", "admin-b"))
    for each in (turn, waiting(project, "admin-a")):
        assert (may_approve(own, each), may_approve(others, each)) == (False, True)
