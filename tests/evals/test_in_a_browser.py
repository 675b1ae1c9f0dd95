from playwright.sync_api import expect

from tests.accessibility import assert_meets_wcag
from tests.evals.test_command import HURRIED


def test_from_a_failed_turn_to_a_case_a_red_run_a_changed_agent_and_a_green_run(own_studio, page):
    studio = own_studio(REDIS_URL="", **HURRIED).start()
    assert studio.run("run", "ops", "List the open incidents.").returncode == 1
    studio.sign_in(page)
    page.locator("[data-turn]").click()
    expect(page.locator("[data-stamp=state] dd")).to_contain_text("budget")
    page.click("#more-actions > summary")
    page.get_by_role("link", name="Save as eval case").click()
    first = page.locator("[data-question]").first
    expect(first.get_by_label("Outcome")).to_have_value("completed")
    first.get_by_label("Tool calls, in order").fill("list_incidents")
    first.get_by_label("Required text").fill("INC-1041")
    assert_meets_wcag(page)
    page.get_by_role("button", name="Save the case").click()

    page.get_by_role("button", name="Run the set").click()
    standing = page.locator("[data-standing]")
    expect(standing).to_have_text("Run 1: 0 of 1 passed")
    expect(page.locator("[data-check]")).to_contain_text(["budget_exhausted", "INC-1041"])
    page.locator("[data-sample]").click()
    expect(page.locator("#sample")).to_contain_text("The answer lacks")
    expect(page.locator("[data-turn]")).to_have_count(1)

    studio.stop()
    studio.env["STUDIO_AGENTS"] = "turns.examples.ops:APP"
    studio.start()
    page.click("#more-sections > summary")
    page.get_by_role("link", name="Evals", exact=True).click()
    page.get_by_role("link", name="regressions").click()
    page.get_by_label("Repeats").fill("2")
    page.get_by_role("button", name="Run the set").click()
    expect(standing).to_have_text("Run 2: 2 of 2 passed")
    expect(page.locator("[data-changes] li")).to_have_text(["0 regressed", "1 fixed", "0 flaky"])
    assert_meets_wcag(page)
    page.get_by_role("link", name="‹ regressions").click()
    expect(page.locator("[data-case] .tally")).to_contain_text(["passed 2/2", "failed"])
    assert_meets_wcag(page)
    assert "Traceback" not in studio.log
