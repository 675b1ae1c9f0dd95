import httpx
import pytest
from playwright.sync_api import expect

from tests.records import START, answered, long_turn, only, session
from tests.services import free_port

pytestmark = pytest.mark.both_modes


def open_live(page, url):
    page.goto(url)
    expect(page.locator("#connection")).to_have_text("Live")
    expect_whole(page)
    return page


def expect_whole(page):
    """Past its first screen."""
    expect(page.locator('[data-cursor="-1"]')).to_have_count(0)


def assert_equals_a_reload(page):
    live = page.locator("main").text_content().split()
    page.reload()
    expect_whole(page)
    assert page.locator("main").text_content().split() == live


def test_a_turn_grows_in_a_second_tab(page, sender):
    listing = open_live(page, sender.home_page)
    made = session().asks("Is checkout healthy?")
    watching = open_live(page.context.new_page(), sender.send(made.document(), live=True))
    expect(listing.locator("[data-turn]")).to_contain_text("running")

    sender.send(made.uses(("service_status", {})).document(), live=True)
    expect(watching.locator("[data-call]")).to_contain_text("no result")
    sender.ingest(made.gets({"status": "healthy"}).replies("It is.").document())
    expect(watching.locator("[data-step]")).to_have_count(2)
    expect(watching.locator("[data-stamp=state]")).to_contain_text("completed")
    expect(listing.locator("[data-turn]")).to_contain_text("completed")
    assert_equals_a_reload(watching)
    assert_equals_a_reload(listing)


def test_new_rows_do_not_move_a_scrolled_list(page, sender):
    sender.send([answered(f"old {n}", start=START + 60 * n).document() for n in range(60)])
    open_live(page, sender.home_page)
    last = page.locator("[data-turn]", has_text="old 10")
    last.scroll_into_view_if_needed()
    top = last.bounding_box()["y"]
    sender.send([answered("new", start=START + 9000).document() for _ in range(5)])
    expect(page.locator("[data-turn]")).to_have_count(55)
    assert last.bounding_box()["y"] == pytest.approx(top, abs=1)
    page.locator("[data-turn]").first.click()
    expect(page.locator("#pane-title")).to_have_text("new")


def test_an_update_keeps_scroll_selection_and_what_was_unfolded(page, sender):
    made = long_turn(30).uses(("fetch", {})).gets({"text": "word " * 200 + "end"})
    open_live(page, sender.send(made.document()))
    call = page.locator("[data-call=fetch]")
    call.locator("summary").click()
    call.locator(".inside").scroll_into_view_if_needed()
    call.locator(".string").select_text()
    top = call.bounding_box()["y"]
    sender.send(made.replies("Done.").document())
    expect(page.locator("[data-step]")).to_have_count(32)
    assert call.bounding_box()["y"] == pytest.approx(top, abs=1)
    assert page.evaluate("getSelection().toString()").endswith('word end"')


def test_a_page_catches_up_after_the_server_was_away(browser, own_studio):
    studio = own_studio().start()
    sender, made = studio.project(), session().asks("Go.")
    with browser.new_context(timezone_id="UTC") as context:
        studio.sign_in(page := context.new_page())
        open_live(page, sender.send(made.document()) + "/events")
        studio.stop()
        expect(page.locator("#connection")).to_have_text("Reconnecting")
        sender.ingest(made.uses(("tool", {})).gets({}).replies("Done.").document())
        sender.ingest(answered().document())
        studio.start()
        expect(page.locator("[data-event]")).to_have_count(5)
        expect(page.locator("[data-turn]")).to_have_count(2)
        assert_equals_a_reload(page)


def test_the_tail_filters_pauses_and_misses_nothing(page, sender):
    made = long_turn(1)
    open_live(page, f"{sender.studio.url}/events?project={sender.name}")
    page.get_by_label("Kind").select_option("call")
    page.wait_for_url("**kind=call*")
    sender.send(made.document())
    expect(page.locator("[data-event]")).to_have_count(1)
    page.get_by_role("button", name="Pause").click()
    sender.send(only(made, made.uses(("later", {})).events[-1:]))
    expect(page.locator("#pause")).to_have_text("Resume · new events")
    expect(page.locator("[data-event]")).to_have_count(1)
    page.locator("#pause").click()
    expect(page.locator("[data-event]")).to_contain_text(["later()", "probe(number=0)"])


def test_a_turn_whose_sender_goes_silent_becomes_incomplete(own_studio):
    sender = own_studio(STUDIO_SILENCE_S="0.5").start().project()
    with sender.events() as socket:
        sender.send(session().asks("Go.").document(), live=True)
        assert "Go." in socket.recv(10)
        assert "went silent" in socket.recv(10)
    assert sender.request("GET", "turns").json()["items"][0]["outcome"] == "incomplete"


def test_streamed_text_shows_without_its_secrets_and_gives_way_to_the_reply(page, sender):
    made = session().asks("Go.")
    open_live(page, sender.send(made.document(), live=True))
    so_far = {"invocationId": made.invocation, "author": "ops", "text": "The key is sk-proj-Zx9"}
    assert sender.request("POST", "streams", json=so_far).status_code == 204
    expect(page.locator("#streaming .plain")).to_have_text("The key is ▍")
    sender.send(made.replies("Done.").document(), live=True)
    expect(page.locator("#streaming")).to_have_count(0)


def test_a_failure_far_down_leaves_the_reader_on_their_page_and_one_in_sight_unfolds(page, sender):
    made = long_turn(120)
    open_live(page, address := sender.send(made.document(), live=True))
    ending = open_live(page.context.new_page(), f"{address}?from=101")
    sender.send(made.uses(("last", {})).document(), live=True)
    expect(ending.locator("[data-call=last]")).not_to_have_attribute("open", "")
    sender.send(made.fails("OSError", "No.").asks("Again.").document())
    expect(ending.locator("[data-call=last]")).to_have_attribute("open", "")
    expect(page.locator("[data-stamp=session]")).to_contain_text("turn 1 of 2")
    expect(page.locator("[data-step]").first).to_have_attribute("data-step", "1")


def test_a_burst_does_not_take_the_row_being_read_off_the_tail(page, sender):
    sender.send(long_turn(30).document())
    open_live(page, f"{sender.studio.url}/events?project={sender.name}")
    row = page.locator("#" + page.locator("[data-event]").nth(70).get_attribute("id"))
    row.scroll_into_view_if_needed()
    top = row.bounding_box()["y"]
    sender.send(long_turn(400).document())
    expect(page.get_by_role("link", name="Newest")).to_be_attached()
    assert row.bounding_box()["y"] == pytest.approx(top, abs=1)


def test_sockets_work_while_redis_is_away(own_studio):
    sender = own_studio(REDIS_URL=f"redis://127.0.0.1:{free_port()}").start().project()
    with sender.events() as socket:
        sender.send(answered("Still here?").document())
        assert "Still here?" in socket.recv(20)
    assert httpx.get(f"{sender.studio.url}/readyz", trust_env=False, timeout=30).json()[
        "missing"
    ] == ["redis"]
