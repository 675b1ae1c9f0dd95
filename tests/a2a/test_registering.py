"""Registering remote agents, in the API and on the Agents page."""

from contextlib import closing

import pytest

from studio.accounts.credentials import issue_token
from tests.a2a.remotes import Scripted
from tests.records import new_project
from turns.models import Act, RemoteAgent

TOKEN = "the-shops-own-token"


@pytest.fixture
def api(client, project):
    def request(method, path="", project=project, **body):
        headers = {"Authorization": f"Bearer {issue_token(project, 'admin-a', 'admin')}"}
        call = getattr(client, method)
        return call(f"/api/v1/{path or 'remote-agents'}", body, "application/json", headers=headers)

    return request


@pytest.mark.both_modes
def test_an_agent_is_registered_marked_and_removed_on_record(api, project, shop):
    made = api("post", name="shop", url=f"{shop.url}/card.json", token=TOKEN)
    assert (made.status_code, made.json()["url"]) == (201, f"{shop.url}/rpc")
    assert TOKEN.encode() not in made.content + bytes(RemoteAgent.objects.get().token)
    assert api("patch", "remote-agents/shop", safe_to_evaluate=True).json()["safe_to_evaluate"]
    asked = {"agent": "shop", "message": "Go."}
    assert api("post", "turns", **asked, steps=3).status_code == 422
    assert api("post", "turns", new_project(), **asked).status_code == 422
    assert api("post", "turns", **asked).status_code == 201
    assert api("delete", "remote-agents/shop").status_code == 204
    assert api("delete", "remote-agents/shop").status_code == 404
    done = Act.objects.filter(project=project, action__endswith="agent").order_by("number")
    assert [act.action for act in done] == ["registered agent", "marked agent", "removed agent"]


@pytest.mark.parametrize(
    ("given", "card", "cause"),
    [
        (lambda url: {"name": "ops"}, None, "choose another name"),
        (lambda url: {"name": "a b"}, None, "is not a name"),
        (lambda url: {"name": ""}, None, "is not a name"),
        (lambda url: {"token": "a\nb"}, None, "no spaces"),
        (lambda url: {"url": url.replace("http", "ftp")}, None, "https://"),
        (lambda url: {"url": url.replace("//", "//name:word@")}, None, "no name or password"),
        (lambda url: {}, 302, "not followed"),
        (lambda url: {}, b"private", "not one that A2A allows"),
        (lambda url: {}, b" " * 2_000_000, "over 1 MB"),
        (lambda url: {}, {"name": "shop"}, "JSON-RPC"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_its_cause(api, shop, given, card, cause):
    shop.card = card or shop.card
    refused = api("post", **{"name": "shop", "url": shop.url} | given(shop.url))
    assert refused.status_code == 422 and cause in refused.json()["detail"]
    assert len(shop.tokens) <= 1 and not RemoteAgent.objects.exists()


def test_a_card_cannot_send_the_token_elsewhere(api, shop):
    with closing(Scripted()) as other:
        shop.card["url"] = other.url
        refused = api("post", name="shop", url=shop.url, token=TOKEN)
        assert "another origin" in refused.json()["detail"]
        shop.card["url"] = other.url.replace("127.0.0.1", "localhost") + "/rpc"
        made = api("post", name="shop", url=shop.url, token=TOKEN)
        assert (made.json()["url"], other.tokens) == (f"{shop.url}/rpc", [])


def test_an_admin_registers_one_on_the_agents_page(member, project, shop):
    shop.card["description"] = "<b>Sells</b>"
    admin, form = member("admin"), {"name": "shop", "url": shop.url, "token": TOKEN, "safe": "on"}
    page = admin.post(f"/projects/{project.name}/remote-agents", form, follow=True).text
    assert "<option>shop</option>" in page and "Marked safe" in page
    assert "&lt;b&gt;Sells" in page and TOKEN not in page
    page = member("operator").get(f"/agents?project={project.name}").text
    assert "data-remote" in page and "Register" not in page
