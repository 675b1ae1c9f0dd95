import json

import pytest
from playwright.sync_api import expect

from tests.accessibility import assert_meets_wcag
from tests.records import START, answered, fixture, long_turn, session
from tests.services import eventually
from turns.examples.samples import sample_files


def drop(page, files):
    transfer = page.evaluate_handle(
        """files => {
            const transfer = new DataTransfer();
            for (const name in files) transfer.items.add(new File([files[name]], name));
            return transfer;
        }""",
        files,
    )
    page.dispatch_event("main", "drop", {"dataTransfer": transfer})


@pytest.fixture(scope="module")
def samples(studio):
    """The demo's imported turns, without those that the reference agents ran."""
    sender = studio.project()
    for _, data in sample_files():
        sender.send(data)
    return sender


@pytest.fixture
def demo(page, samples):
    page.goto(samples.home_page)
    return page


@pytest.mark.both_modes
def test_a_dropped_failed_task_reads_failed_with_its_code_and_six_stamps(page, sender):
    text = fixture("a2a/02-*/send-1.json").decode()
    task = json.loads(text)["result"]
    page.goto(sender.home_page)
    expect(page.get_by_role("heading", name="Send the first turn")).to_be_visible()
    drop(page, {"task.json": text, "notes.txt": "hello"})
    receipt = page.locator("#receipt")
    expect(receipt).to_contain_text("1 new")
    expect(receipt).to_contain_text("notes.txt, line 1, column 1 not JSON")
    drop(page, {"again.json": text})
    expect(receipt).to_contain_text("1 already known")
    page.keyboard.press("Escape")

    page.locator("[data-turn]").click()
    expect(page.locator("[data-error-code]")).to_have_text("MODEL_UNAVAILABLE")
    stamps = {
        "state": "✕ failed",
        "app": "greenhouse",
        "author": "keeper",
        "session": task["contextId"],
        "invocation": task["metadata"]["adk_invocation_id"],
        "task": task["id"],
    }
    for name, value in stamps.items():
        expect(page.locator(f"[data-stamp={name}] dd")).to_have_text(value)
    page.locator("[data-stamp=task] a").click()
    expect(page.locator("[data-event]").last).to_contain_text("sender reports failed")
    page.locator("[data-stamp=session] a").click()
    expect(page.locator("[data-member]")).to_contain_text("List the three driest benches.")


def test_each_view_has_an_address_and_history_works(demo):
    demo.get_by_label("Outcome").select_option("failed")
    expect(demo.locator("[data-turn]")).to_have_count(2)
    demo.locator("[data-turn]").first.click()
    demo.locator("[data-child]").click()
    expect(demo.locator("#pane-title")).to_have_text("diagnosis")
    demo.get_by_role("link", name="TURN RECORDS").click()
    expect(demo.locator("[data-record]")).to_have_count(2)
    demo.reload()
    expect(demo.locator("[data-record]")).to_have_count(2)
    expect(demo.locator("[data-turn]")).to_have_count(2)
    demo.go_back()
    expect(demo.locator("[data-step]")).to_have_count(2)
    demo.go_back()
    expect(demo.locator("#pane-title")).to_contain_text("Why is checkout slow")
    demo.go_forward()
    expect(demo.locator("#pane-title")).to_have_text("diagnosis")


def test_a_filter_keeps_the_open_turn(demo):
    demo.locator("[data-turn]").first.click()
    expect(demo.locator("#pane-title")).to_be_visible()
    demo.get_by_label("Agent").fill("triage")
    demo.keyboard.press("Enter")
    expect(demo.locator("[data-turn]")).to_have_count(1)
    expect(demo.locator("#pane-title")).to_contain_text("Why is checkout slow")


def test_the_keyboard_reaches_turns_steps_and_views(demo):
    expect(demo.locator("#connection")).to_have_text("Live")
    for key, title in [("j", "Why is checkout"), ("j", "List the open"), ("k", "Why is checkout")]:
        demo.keyboard.press(key)
        expect(demo.locator("#pane-title")).to_contain_text(title)
    for key in ("n", "Enter"):
        demo.keyboard.press(key)
    expect(demo.get_by_text("do not depend on each other")).to_be_visible()
    demo.keyboard.press("4")
    expect(demo.locator("#changes")).to_contain_text("INC-207")
    demo.keyboard.press("/")
    expect(demo.locator("#q")).to_be_focused()


def test_values_render_and_large_ones_load_on_demand(page, sender):
    made = session().asks("Look.").uses(("small", {}), ("large", {}))
    made.gets({"rows": ["word " * 200 + "near"]}, {"text": "word " * 20_000 + "far"})
    page.goto(sender.send(made.replies("It is **fine**.").document()))
    expect(page.locator("#outcome-line strong")).to_have_text("fine")
    assert "word near" not in page.content()
    for name in ("small", "large"):
        page.locator(f"[data-call={name}] > summary").click()
    expect(page.locator("[data-call=small] .json details")).to_contain_text("word near")
    assert "word far" not in page.content()
    page.locator("[data-call=large]").get_by_role("button", name="Show").press("Enter")
    expect(page.locator("[data-call=large] .value:focus")).to_contain_text("word far")

    page.goto(sender.send(fixture("adk/26-*/session-1.json")))
    expect(page.locator("#input img")).to_have_js_property("naturalWidth", 1)
    page.get_by_role("link", name="TURN RECORDS").click()
    page.locator("#source summary").click()
    expect(page.locator("#source .json")).to_contain_text("grower-7")


def test_the_failed_step_is_in_sight(page, sender):
    page.goto(sender.send(long_turn(80).fails("MODEL_UNAVAILABLE", "No answer.").document()))
    expect(page.locator('[data-step="81"] .attempt')).to_be_in_viewport()


def test_times_follow_the_viewers_zone(browser, signed_in, sender):
    sender.send(answered().document())
    with browser.new_context(storage_state=signed_in, timezone_id="Asia/Kolkata") as context:
        (page := context.new_page()).goto(sender.home_page)
        expect(page.locator("#overview")).to_contain_text("UTC+5:30")
        expect(page.locator("[data-turn] time")).to_contain_text("19:4")


@pytest.mark.parametrize(("scheme", "width"), [("dark", 1440), ("light", 320)])
@pytest.mark.usefixtures("with_demo")
def test_every_view_meets_wcag_aa_and_fits_the_window(demo, studio, sender, scheme, width):
    demo.emulate_media(color_scheme=scheme)
    demo.set_viewport_size({"width": width, "height": 800})
    turn = studio.url + demo.locator("[data-turn] a").first.get_attribute("href")
    triage = demo.locator("[data-turn] a", has_text="Triage").get_attribute("href")
    views = [turn + tab for tab in ("", "/records", "/events", "/state", "/task")]
    demo.goto(turn)
    views += [
        studio.url + triage,
        studio.url + demo.get_attribute("[data-stamp=session] a", "href"),
    ]
    views += [f"{studio.url}/{path}?project=demo" for path in ("", "events", "agents", "approvals")]
    for request in ("Why is checkout slow?", "Restart payments.", "Restart checkout."):
        demo.goto(f"{studio.url}/?project=demo&user=demo")
        link = demo.locator("[data-turn] a", has_text=request).get_attribute("href")
        views.append(studio.url + link)
    demo.goto(views[-1])
    views.append(studio.url + demo.get_attribute("[data-stamp=session] a", "href"))
    for view in [*views, sender.home_page, f"{studio.url}/sign-in/"]:
        demo.goto(view)
        demo.eval_on_selector_all("main details:not(.menu)", "e => e.forEach(d => d.open = true)")
        is_repeat = view != views[0] and demo.locator("#pane:not([hidden])").count()
        assert_meets_wcag(demo, "#pane" if is_repeat else None)
        too_wide = "e => e.filter(each => each.scrollWidth > each.clientWidth).map(each => each.id)"
        assert demo.eval_on_selector_all("html, [data-scrolls]", too_wide) == [], view


def test_going_back_returns_to_the_same_place_in_the_list(demo):
    row = demo.locator("[data-turn]").nth(30)
    row.scroll_into_view_if_needed()
    top = row.bounding_box()["y"]
    row.click()
    expect(demo.locator("#pane-title")).to_be_visible()
    demo.go_back()
    eventually(
        lambda: demo.locator("#pane").is_hidden() and (row.bounding_box() or {}).get("y") == top
    )


def test_a_steps_span_loads_as_it_was_sent(page, sender):
    page.goto(sender.send(fixture("otlp/pydantic-http-server-retry/01.otlp.pb")) + "?step=2")
    expect(page.locator('[data-step="1"] [data-span]')).to_have_count(2)
    page.locator('[data-step="2"] .request > summary').click()
    expect(page.locator('[data-step="2"] .request .json')).to_contain_text("gen_ai.input.messages")


def test_a_late_call_fetches_its_inside_when_it_is_unfolded(page, sender):
    page.goto(sender.send(long_turn(12).replies("Done.").document()))
    call = page.locator('[data-step="12"] [data-call]')
    call.locator("summary").click()
    expect(call.locator(".inside")).to_contain_text("found: 11")


def test_a_link_to_a_long_turn_shows_one_screen_first_and_then_the_whole_page(page, sender):
    newer = (answered(start=START + 3600).document() for _ in range(20))
    sender.send(b"\n".join(json.dumps(each).encode() for each in newer))
    page.add_init_script("window.setTimeout = () => {}")  # so nothing comes by a later try
    first = page.goto(sender.send(long_turn(80).replies("Done.").document())).text()
    assert (first.count("data-step="), first.count("data-turn=")) == (10, 12)
    expect(page.locator("[data-step]")).to_have_count(50)
    expect(page.locator("#turn-rows > li")).to_have_count(21)
    expect(page.locator("#connection")).to_have_text("Live")
    expect(page.locator("[data-turn] > [aria-current]")).to_be_in_viewport()

    page.evaluate("document.querySelector('#pane').scrollTop = 1500")
    eventually(lambda: "1500" in page.evaluate("sessionStorage.getItem(location.href) ?? ''"))
    page.reload()
    eventually(lambda: page.evaluate("document.querySelector('#pane').scrollTop") == 1500)
    expect(page.locator("[data-turn] > [aria-current]")).to_be_in_viewport()


@pytest.mark.parametrize("socket_hangs", [False, True])
def test_the_list_shows_one_screen_first_and_then_the_whole_page(page, sender, socket_hangs):
    turns = (answered(start=START + number).document() for number in range(60))
    sender.send(b"\n".join(json.dumps(each).encode() for each in turns))
    if socket_hangs:
        page.add_init_script("window.WebSocket = class { static OPEN = 1; readyState = 0 }")
    assert page.goto(sender.home_page).text().count("data-turn=") == 20
    expect(page.locator("#turn-rows > li")).to_have_count(50)
    page.get_by_role("link", name="Older").click()
    expect(page.locator("#turn-rows > li")).to_have_count(10)


def test_a_link_to_a_long_thread_shows_one_screen_first_and_then_the_whole_page(page, sender):
    made = session()
    for number in range(60):
        made.asks(f"Question {number}?").replies("Yes.")
    sender.send(made.document())
    thread = sender.request("GET", "turns").json()["items"][0]["thread"]
    first = page.goto(f"{sender.studio.url}/threads/{thread}").text()
    assert (first.count("data-member="), "Later turns" in first) == (6, False)
    expect(page.locator("[data-member]")).to_have_count(50)
    page.get_by_role("link", name="Later turns").click()
    expect(page.locator("[data-member]")).to_have_count(10)
    expect(page.locator("[data-member]").first).to_contain_text("Question 50?")
