"""The project's Markdown, read as a renderer reads it."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "client" / "README.md", *MANUAL]


def name(page):
    return page.relative_to(ROOT).as_posix()


@cache
def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text())


def inline(page):
    return [child for token in tokens(page) for child in token.children or ()]


def links(page):
    found = (token.attrs.get("href") or token.attrs.get("src") for token in inline(page))
    return [link for link in found if link and "://" not in link]


def anchor(heading):
    """As GitHub makes it."""
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


def anchors(page):
    pairs = zip(tokens(page), tokens(page)[1:], strict=False)
    return [anchor(text.content) for opening, text in pairs if opening.type == "heading_open"]


@dataclass(frozen=True)
class Block:
    page: str
    heading: str
    language: str
    text: str


def blocks(page):
    heading = ""
    for token, following in zip(tokens(page), [*tokens(page)[1:], None], strict=True):
        if token.type == "heading_open":
            heading = following.content
        elif token.type in ("fence", "code_block"):
            yield Block(name(page), heading, token.info, token.content)


TAKEN = set()


def example(page, words):
    """The one block of a page that has these words. Call it as a test's module is imported."""
    found = [block for block in blocks(ROOT / page) if words in block.text]
    assert len(found) == 1, f"{len(found)} examples in {page} have {words!r}"
    TAKEN.update(found)
    return found[0].text


def examples_under(page, heading):
    found = [block for block in blocks(ROOT / page) if block.heading == heading]
    assert found, f"{page} has no example under {heading!r}"
    TAKEN.update(found)
    return found


def first_column(page, heading):
    """What stands as code in the first cells of the tables under a heading."""
    found, under, every = set(), "", tokens(ROOT / page)
    for before, opening, text in zip(every, every[1:], every[2:], strict=False):
        if opening.type == "heading_open":
            under = text.content
        elif under == heading and (before.type, opening.type) == ("tr_open", "td_open"):
            found |= {child.content for child in text.children if child.type == "code_inline"}
    return found
