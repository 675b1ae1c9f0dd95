"""What a person sees of a fault."""

from http.cookies import SimpleCookie

import pytest
from playwright.sync_api import expect

from tests.drills import faults
from tests.drills.checks import drill
from tests.live.test_pages import assert_equals_a_reload, open_live

pytestmark = [pytest.mark.both_modes, pytest.mark.long]

PAGE = 50  # rows of the list
HAS_CAUGHT_UP = """seal => [...document.querySelectorAll("[data-live]")]
    .every((part) => part.dataset.cursor >= seal)"""


def test_open_pages_catch_up_after_kill_9(rig, browser):
    server, errors = rig.servers[0], []
    with browser.new_context(viewport={"width": 1440, "height": 860}) as context:
        context.on("weberror", lambda error: errors.append(error.error))
        with drill(rig, lease_s=2, kills=True) as load:
            for name, cookie in SimpleCookie(load.caller.cookie["Cookie"]).items():
                context.add_cookies([{"name": name, "value": cookie.value, "url": server.url}])
            listing = open_live(context.new_page(), f"{server.url}/?project={load.caller.project}")
            worker = rig.worker_at(ticket := load.hold_turn("think"), "think")
            id = load.until(lambda: load.started.get(ticket))
            turn = open_live(context.new_page(), f"{server.url}/turns/{id}")
            expect(listing.locator(f'[data-turn="{id}"]')).to_contain_text("running")
            expect(turn.locator("[data-stamp=state]")).to_contain_text("running")
            expect(turn.locator("[data-call]")).to_have_count(1)
            for page in context.pages:
                page.evaluate("window.isTheSameLoad = true")

            for process in {server, worker}:
                process.kill()
            for page in context.pages:
                expect(page.locator("#connection")).to_have_text("Reconnecting")
            load.let_go()
            rig.up(lease_s=2)
            faults.resumes_elsewhere(load, ticket)

        expect(turn.locator("[data-stamp=state]")).to_contain_text("completed")
        expect(turn.locator("[data-call]")).to_have_count(2)
        rows, count = listing.locator("[data-turn]"), min(len(load.sent | load.started), PAGE)
        expect(rows).to_contain_text(["completed"] * count)
        for page in context.pages:
            page.wait_for_function(HAS_CAUGHT_UP, arg=load.page.cursor)
            expect(page.locator("#connection")).to_have_text("Live")
            assert page.evaluate("window.isTheSameLoad")
        assert_equals_a_reload(listing)
    assert not errors
