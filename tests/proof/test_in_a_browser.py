from playwright.sync_api import expect

from tests.accessibility import assert_meets_wcag
from tests.records import answered


def test_the_audit_page_tells_at_once_who_opened_a_turn_and_the_turn_verifies(page, sender):
    page.goto(f"{sender.studio.url}/audit?project={sender.name}")
    expect(page.locator("#connection")).to_have_text("Live")
    address = sender.send(answered().document())
    expect(page.locator("[data-act=imported]")).to_contain_text("1 new")

    (turn := page.context.new_page()).goto(address)
    turn.get_by_role("button", name="Verify").click()
    expect(turn.locator("[data-verified=yes]")).to_contain_text("Verified")
    expect(page.locator("[data-act=opened]")).to_have_count(1)
    assert_meets_wcag(page)

    page.get_by_label("Action").select_option("opened")
    page.get_by_role("button", name="Filter").click()
    expect(page.locator("[data-act]")).to_have_count(1)
    with page.expect_download() as saved:
        page.get_by_role("link", name="CSV").click()
    assert len(saved.value.path().read_text().splitlines()) == 2
