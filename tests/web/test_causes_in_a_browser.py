import time

import pytest
from playwright.sync_api import expect

from tests.accessibility import assert_meets_wcag
from tests.records import CORPUS, session


def test_see_which_failures_share_a_cause(page, sender):
    for path in sorted(CORPUS.glob("a2a/*/send-1.json")) + sorted(
        CORPUS.glob("adk/*/session-1.json")
    ):
        sender.send(path.read_bytes())
    page.goto(sender.home_page)
    page.get_by_role("link", name="Causes").click()
    rows = page.locator("[data-cause]")
    outage = rows.filter(has_text="MODEL_UNAVAILABLE").first
    count = int(outage.locator("[data-count]").text_content().split()[0])
    assert count > 1

    outage.locator("[data-count]").click()
    expect(page.locator("[data-turn]")).to_have_count(count)
    expect(page.locator("[data-turn]", has_text="MODEL_UNAVAILABLE")).to_have_count(count)
    page.go_back()
    outage.get_by_text("MODEL_UNAVAILABLE").click()
    expect(page.locator("#examples li")).to_have_count(count)
    page.locator("#examples li a").first.click()
    expect(page.locator("[data-error-code]").first).to_have_text("MODEL_UNAVAILABLE")


def test_a_resolved_cause_comes_back_live_and_a_bar_leads_to_its_turns(page, studio, sender):
    def fail(start):
        sender.send(session(start).asks("Why?").fails("UNAVAILABLE", "No answer.").document())

    fail(time.time() - 900)
    page.goto(f"{studio.url}/causes?project={sender.name}")
    page.get_by_role("button", name="Resolve").click()
    expect(page.locator("#cause-list")).to_contain_text("No open cause")
    fail(time.time())
    expect(page.locator("[data-cause]")).to_contain_text("came back")
    expect(page.locator("#chart-outcomes")).to_contain_text("2 turns")

    page.get_by_label("Time").select_option("24h")
    expect(page.locator("#timeline")).to_contain_text("by 30 minutes")
    page.get_by_label("Time").select_option("1h")
    expect(page.locator("#timeline")).to_contain_text("by minute")
    bar = page.locator("#chart-outcomes rect.failed").first
    bar.hover()
    expect(page.locator("#tip")).to_contain_text("1 failed of 1 turn")
    bar.click()
    expect(page.locator("[data-turn]")).to_have_count(1)


@pytest.mark.parametrize(("scheme", "width"), [("light", 1440), ("dark", 320)])
@pytest.mark.usefixtures("with_demo")
def test_the_pages_meet_wcag_aa_and_fit_the_window(page, studio, scheme, width):
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(overview := f"{studio.url}/causes?project=demo")
    cause = studio.url + page.locator("[data-cause] a").first.get_attribute("href")
    for view in (overview, f"{cause}&table=1&time=range"):
        page.goto(view)
        assert_meets_wcag(page)
        too_wide = "e => e.filter(each => each.scrollWidth > each.clientWidth).map(each => each.id)"
        assert page.eval_on_selector_all("html, [data-scrolls]", too_wide) == [], view
