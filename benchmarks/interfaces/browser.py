"""Opening and scrolling a long turn and a long thread, in Chromium."""

from collections.abc import Callable, Iterator
from functools import partial

from playwright.sync_api import Page, sync_playwright

from benchmarks.interfaces.bench import STEPS, THREAD, Bench
from benchmarks.interfaces.table import Row, Work
from benchmarks.side_by_side import DRAWN_AT
from tests import services
from turns.examples.writing import Json

FRAMES = 120  # two seconds, unless one is dropped
SCROLLING = """async frames => {
    const pane = document.querySelector("#pane");
    for (let frame = 0; frame < frames; frame++) {
        pane.scrollTop += frame % 60 < 30 ? 60 : -60;
        await new Promise(requestAnimationFrame);
    }
}"""


def rows(bench: Bench) -> Iterator[Row]:
    for name, path, selector, sizes, names in (
        ("a turn", "/turns/{turn}", "[data-step]", STEPS, bench.turn),
        ("a thread", "/threads/{thread}", "#pane li", THREAD, bench.thread),
    ):
        opening = partial(_opening, bench, path, selector, names)
        yield Row(f"Open {name} in Chromium", sizes, opening, repeats=5)
        scrolling = partial(_scrolling, bench, opening)
        yield Row(f"Scroll {name} for {FRAMES} frames in Chromium", sizes, scrolling, repeats=3)


def _page(bench: Bench) -> Page:
    playwright = bench.exits.enter_context(sync_playwright())
    browser = playwright.chromium.launch(executable_path=services.chromium())
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    cookies, url = bench.client.cookies.items(), bench.studio.url
    page.context.add_cookies(
        [{"name": name, "value": value, "url": url} for name, value in cookies]
    )
    return page


def _opening(
    bench: Bench, path: str, selector: str, names: Callable[[int], Json], size: int
) -> Work:
    address, page = bench.studio.url + path.format(**names(size)), bench.once(_page, bench)
    page.goto("about:blank")
    return lambda: (page.goto(address, wait_until="commit"), page.evaluate(DRAWN_AT, selector))


def _scrolling(bench: Bench, opening: Callable[[int], Work], size: int) -> Work:
    opening(size)()
    page = bench.once(_page, bench)
    page.wait_for_selector('#pane:not([data-cursor="-1"])')  # past its first screen
    return partial(page.evaluate, SCROLLING, FRAMES)
