"""An on-call engineer's jobs, on real records."""

from playwright.sync_api import expect

from tests.accessibility import assert_meets_wcag
from tests.records import fixture, long_turn, session


def test_one_click_tells_why_the_latest_turn_failed(page, sender):
    sender.send(fixture("a2a/25-*/session-1.json"))
    page.goto(sender.home_page)
    row = page.locator("[data-turn]").first
    expect(row).to_contain_text("rate limit or quota")
    row.click()
    verdict = page.get_by_label("Verdict")
    expect(verdict).to_contain_text("The turn failed in pest_expert, at step 2.")
    expect(verdict).to_contain_text("Quota exceeded for this minute.")
    expect(page.locator("[data-finding]")).to_have_count(2)
    assert_meets_wcag(page)


def test_a_truncated_answer_that_its_sender_called_a_success_is_found(page, sender):
    for name in ("a2a/17-*/tasks.db", "a2a/18-*/list-tasks.json", "otlp/vercel6-stream-*/01*"):
        sender.send(fixture(name))
    made = session().asks("Write the guide.").replies("Week one", finishReason="MAX_TOKENS")
    sender.send(made.document())
    sender.send(made.task("completed"))
    page.goto(sender.home_page)
    page.locator("#q").press_sequentially("finding:tru")
    expect(page.locator("#suggested option")).to_have_attribute("value", "finding:truncated")
    page.fill("#q", "finding:truncated")
    page.keyboard.press("Enter")
    expect(page.locator("[data-turn]")).to_have_count(2)
    page.locator("[data-turn]", has_text="sender reported success").click()
    expect(page.get_by_label("Verdict")).to_contain_text("The sender reported completed.")


def test_a_phrase_in_a_childs_tool_result_is_shown_and_landed_on(page, sender):
    sender.send(fixture("adk/10-*/session-1.json"))
    page.goto(sender.home_page)
    page.fill("#q", '"moisture_pct 41"')
    page.keyboard.press("Enter")
    expect(page.locator("[data-turn] mark")).to_have_text('moisture_pct":41')
    page.locator("[data-turn]").click()
    expect(page.locator(".crumbs")).to_contain_text("child turn")
    expect(page.locator("[data-call][open]").get_by_text("moisture_pct").last).to_be_in_viewport()
    assert page.evaluate("CSS.highlights.get('hit').size") > 0


def test_a_hit_stays_in_sight_while_what_stands_above_it_loads(page, sender):
    sender.send(long_turn(30).uses(("probe", {})).gets({"found": "needle"}).document())
    page.goto(f"{sender.home_page}&q=needle")
    page.locator("[data-turn]").click()
    expect(page.locator("[data-focus] .seen")).to_be_attached()
    expect(page.locator("[data-call][open] .inside").get_by_text("needle")).to_be_in_viewport()
