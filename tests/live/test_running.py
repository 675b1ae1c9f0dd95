"""A person runs turns in a browser, on a real worker and a model that answers over HTTP."""

import re
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests.live.test_pages import assert_equals_a_reload, open_live
from tests.model_server import ModelServer, Reply
from tests.studios import MANAGE

ENDLESS = Reply("on and " * 600, gap=0.05)
GROWN = re.compile("(on and ){4}")


@contextmanager
def signed_in_to(browser, studio):
    problems = []
    with browser.new_context(viewport={"width": 1440, "height": 860}, timezone_id="UTC") as context:
        context.on("weberror", lambda error: problems.append(error.error))
        context.on("console", lambda said: "Policy" in said.text and problems.append(said.text))
        studio.sign_in(page := context.new_page())
        yield page
    assert not problems


@pytest.fixture
def page(browser, crew):
    with signed_in_to(browser, crew.studio) as page:
        yield page


def press(page, name):
    page.get_by_role("button", name=name).click()


def state(page):
    return page.locator("[data-stamp=state]")


def streamed(page):
    return page.locator("[data-streams]:visible")


def inbox_of(page, crew):
    address = f"{crew.studio.url}/approvals?project={crew.operator.name}"
    return open_live(page.context.new_page(), address)


@pytest.mark.both_modes
def test_a_person_streams_a_turn_approves_a_write_and_cancels_another(page, crew):
    asks = Reply("on and " * 30, calls=[("deploy", {"seconds": 0})], gap=0.05)
    crew.model.queue(asks, "It is **out**.")
    inbox = inbox_of(page, crew)
    page.goto(crew.operator.home_page)
    page.get_by_role("link", name="the Agents page").click()
    page.get_by_label("Message").fill("Ship it.")
    press(page, "Start the turn")
    expect(streamed(page)).to_contain_text(GROWN)
    page.get_by_label("Message").fill("And again.")

    expect(page.locator("[data-approval]")).to_contain_text('"seconds": 0')
    expect(inbox.locator("[data-approval]")).to_contain_text("deploy")
    expect(page.locator("#approval-count")).to_have_text("1")
    assert not crew.ran("deploy")
    page.get_by_label("Reason").fill("It passed review.")
    page.get_by_role("link", name="STATE").click()
    expect(page.locator("#tab-state")).to_have_attribute("aria-current", "page")
    press(page, "Approve")
    expect(state(page)).to_contain_text("completed")
    page.get_by_role("link", name="MODEL", exact=True).click()
    expect(page.locator("[data-decided]")).to_contain_text(re.compile("Approved by .*review"))
    expect(inbox.locator("[data-approval]")).to_have_count(0)
    expect(page.locator("#approval-count")).to_be_hidden()
    expect(page.locator("#told p")).to_be_empty()
    assert crew.ran("deploy") == 1

    crew.model.queue(Reply(calls=[("hand", {"request": "Talk."})]), ENDLESS)
    page.locator("[name=agent]:not(#agent)").select_option("lead")
    press(page, "Continue the thread")
    expect(page.locator("#pane-title")).to_have_text("And again.")
    expect(streamed(page)).to_contain_text(GROWN)
    page.locator("[data-child]").click()
    expect(page.locator("#pane-title")).to_have_text("hand")
    expect(streamed(page)).to_contain_text(GROWN)
    press(page, "Cancel the root turn")
    expect(state(page)).to_contain_text("cancelled")
    assert crew.model.requests[-1].hung_up.wait(5)
    expect(page.locator("[data-turn]").first).to_contain_text("cancelled")
    assert_equals_a_reload(page)


def test_a_thread_keeps_a_refused_message_and_queues_the_next(page, crew):
    crew.model.queue(ENDLESS, "At last.")
    page.set_viewport_size({"width": 400, "height": 400})
    open_live(page, f"{crew.studio.url}/threads/{crew.start()['thread']}")
    expect(streamed(page)).to_contain_text(GROWN)
    page.keyboard.press("m")
    page.keyboard.type("  ")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("alert")).to_have_text("The message is empty.")
    page.keyboard.type("Next.")
    expect(page.get_by_label("Message")).to_have_value("  Next.")
    page.keyboard.press("Control+Enter")
    second = page.locator("[data-member]").nth(1)
    expect(second).to_contain_text("queued for an earlier turn of its thread")
    expect(second).to_be_in_viewport()
    page.locator("[data-member]").first.get_by_role("button", name="Cancel").click()
    expect(second).to_contain_text("At last.")


def test_whoever_decides_second_is_told(page, crew):
    crew.model.queue(Reply(calls=[("deploy", {"seconds": 3})]), "Done.")
    address = f"{crew.studio.url}/turns/{crew.until(crew.start())['id']}"
    typing = inbox_of(page, crew)
    page.route_web_socket("**/ws/pages*", lambda socket: None)  # this page hears nothing
    page.goto(address)
    for each in (page, typing):
        each.get_by_label("Reason").fill("Not today.")
    assert crew.decide().status_code == 204
    expect(typing.get_by_role("alert")).to_contain_text("has just been decided")
    press(page, "Reject")
    expect(page.get_by_role("alert")).to_contain_text("has already approved this call")
    expect(state(open_live(typing, address))).to_contain_text("completed")


def test_stages_side_by_side_each_stream_on_their_own_line(browser, own_studio):
    def reply(body):
        return Reply(f"{body['messages'][0]['content']} " * 600, gap=0.05)

    with ModelServer(reply) as model:
        env = model.environ(STUDIO_AGENTS="tests.web.agents:APP", PYTHONPATH=str(MANAGE.parent))
        studio = own_studio(**env).start()
        with signed_in_to(browser, studio) as page:
            page.goto(f"{studio.url}/agents")
            page.locator("[name=agent]").select_option("pair")
            page.get_by_label("Message").fill("Go.")
            press(page, "Start the turn")
            expect(streamed(page)).to_contain_text(["Left. Left.", "Right. Right."])
            page.locator("[data-child]", has_text="right").click()
            expect(streamed(page)).to_have_text([re.compile(r"^right(Right\. )+▍$")])
