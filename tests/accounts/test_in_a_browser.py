"""Two people and two servers, with a real browser and an identity provider."""

import copy

import httpx
import pytest
from playwright.sync_api import expect
from websockets.exceptions import ConnectionClosed

from tests.accessibility import assert_meets_wcag
from tests.accounts.provider import Provider
from tests.services import free_port
from tests.studios import Sender

pytestmark = pytest.mark.both_modes


@pytest.fixture
def servers(own_studio, tmp_path):
    """The second shares the first one's store, and nothing else but a team's Redis."""
    with Provider() as provider:
        first = own_studio(**provider.env, NO_PROXY="127.0.0.1").start()
        second = copy.copy(first)
        second.folder, second.port = tmp_path, free_port()
        second.url = f"http://127.0.0.1:{second.port}"
        yield first, second.start()
        second.stop()
    assert "Traceback" not in first.log + second.log


@pytest.fixture
def tabs(browser):
    problems = []
    with browser.new_context() as one, browser.new_context() as other:
        for context in (one, other):
            context.on("weberror", lambda error: problems.append(error.error))
            context.on("console", lambda said: "Policy" in said.text and problems.append(said.text))
            context.on("dialog", lambda dialog: dialog.accept())
        yield one.new_page(), other.new_page()
    assert not problems


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_from_a_new_project_to_a_removal(servers, tabs):
    (first, second), (admin, guest) = servers, tabs
    first.sign_in(admin)
    admin.goto(f"{first.url}/account")
    assert_meets_wcag(admin)
    admin.get_by_label("Name of a new project").fill("shop")
    press(admin, "Create the project")
    press(admin, "Invite")
    expect(admin.locator("#secret")).to_be_focused()

    guest.goto(admin.locator("#secret").input_value().replace(first.url, second.url))
    assert_meets_wcag(guest)
    guest.get_by_label("Name").fill("viewer-a")
    press(guest, "Join with Example ID, with no password")
    expect(guest.locator("#connection")).to_have_text("Live")

    admin.locator("#tokens").get_by_label("Name").fill("tail")
    admin.locator("#tokens").get_by_label("Role").select_option("viewer")
    press(admin, "Create token")
    program = Sender(second, "shop", admin.locator("#tokens #secret").input_value())
    assert_meets_wcag(admin)
    with program.events() as socket, pytest.raises(ConnectionClosed, match="4403"):
        press(admin, "Revoke token tail")
        socket.recv(15)

    press(admin, "Remove viewer-a")
    expect(guest.get_by_role("heading", name="Not found")).to_be_visible()

    def guess(server):
        with httpx.Client(base_url=server.url, trust_env=False, timeout=30) as client:
            form = {"csrfmiddlewaretoken": client.get("/sign-in/").cookies["csrftoken"]}
            return client.post("/sign-in/", data=form | {"login": "x", "password": "x"}).status_code

    assert [guess(server) for server in servers * 3] == [200] * 5 + [429]
