from axe_playwright_python.sync_playwright import Axe

# Without `resultTypes`, axe also describes every element that passes, which takes far longer.
OPTIONS = {
    "runOnly": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"],
    "resultTypes": ["violations"],
}


def assert_meets_wcag(page, within=None):
    found = Axe().run(page, context=within, options=OPTIONS)
    assert not found.violations_count, f"{page.url}\n{found.generate_report()}"
