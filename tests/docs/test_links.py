import re

import pytest

from tests.docs.pages import MANUAL, PAGES, ROOT, anchors, links, name


@pytest.mark.parametrize("page", [*PAGES, *ROOT.glob("tests/*/README.md")], ids=name)
def test_links_lead_to_a_file_and_a_heading(page):
    broken = []
    for link in links(page):
        path, _, heading = link.partition("#")
        target = (page.parent / path).resolve() if path else page
        if not target.exists() or (heading and anchors(target).count(heading) != 1):
            broken.append(link)
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert {name(page) for page in MANUAL} <= set(links(ROOT / "README.md"))


def test_the_code_names_only_pages_that_exist():
    named = {
        page
        for folder in ("benchmarks", "studio", "templates", "tests", "turns")
        for pattern in ("*.py", "*.html")
        for file in (ROOT / folder).rglob(pattern)
        for page in re.findall(r"\bdocs/[\w-]+\.md", file.read_text())
    }
    assert named <= {name(page) for page in MANUAL}
