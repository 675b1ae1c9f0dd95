from playwright.sync_api import expect

from tests.accessibility import assert_meets_wcag
from tests.records import START, fixture, only, session


def test_a_step_shows_what_compaction_dropped_and_the_thread_shrinks(page, sender):
    sender.send(fixture("adk/27-compaction/session-1.json"))
    page.goto(sender.home_page)
    page.locator("[data-turn]", has_text="Check the last bench").click()
    page.locator("[data-step='1'] summary").first.click()
    seen = page.locator("[data-step='1'] [data-seen]")
    page.locator("[data-step='1'] [data-value^=seen]").scroll_into_view_if_needed()
    expect(seen.locator("[data-reconstructed]")).to_contain_text("as compacted")
    seen.get_by_text("5 messages dropped by compaction").click()
    expect(seen.get_by_text("How wet is bench A1?")).to_be_visible()
    assert_meets_wcag(page)
    seen.get_by_role("button", name="Whole request").press("Enter")
    expect(seen.locator("[data-part=instructions]")).to_contain_text("not recorded")
    expect(seen.locator("[data-message]")).to_have_count(2)
    expect(seen.get_by_role("button", name="Whole request")).to_be_focused()
    page.locator("[data-stamp=session] a").click()
    expect(page.locator("[data-chart=context] a")).to_have_count(3)
    expect(page.locator("[data-chart=cost] a")).to_have_count(3)
    assert_meets_wcag(page)


def test_an_open_request_takes_in_history_that_arrives_later(page, sender):
    made = session().asks("First question.").replies("One.").asks("Second.").replies("Two.")
    page.goto(sender.send(only(made, made.events[2:])) + "?step=1")
    page.get_by_role("button", name="Whole request").click()
    messages = page.locator("[data-seen=whole] [data-message]")
    expect(messages).to_have_count(1)
    sender.send(made.document())
    expect(messages).to_have_count(3)


def test_a_turn_is_compared_with_one_found_by_search_while_it_runs(page, sender):
    def checking(start, status):
        made = session(start).asks("Is checkout healthy?").uses(("status", {"name": "checkout"}))
        return made.gets({"status": status})

    sender.send(checking(START, "serving").replies("Checkout is healthy.").document())
    sender.send(session(START + 100).asks("Unrelated.").replies("Quite.").document())
    running = checking(START + 200, "stalled")
    page.goto(sender.send(running.document(), live="true"))
    page.get_by_role("link", name="Compare").click()
    expect(page.locator("[data-choice]").first).to_contain_text("the same input")
    assert_meets_wcag(page)
    page.get_by_role("searchbox").fill("serving")
    expect(page.locator("[data-choice]")).to_have_count(1)
    page.locator("[data-choice] a").click()

    diverges = page.locator("[data-divergence]")
    expect(diverges.locator("del")).to_have_text("stalled")
    expect(diverges.locator("ins")).to_have_text("serving")
    outcomes = page.locator("[data-figure=outcome] td")
    expect(outcomes).to_contain_text(["running", "completed"])
    sender.send(running.replies("Checkout is down.").document(), live="true")
    expect(outcomes).to_contain_text(["completed", "completed"])
    expect(page.locator("[data-line=ending] del")).to_have_text("down")
    page.get_by_text("Compare what the model saw").last.click()
    expect(page.locator("[data-seen] ins")).to_have_text("serving")
    assert_meets_wcag(page)
