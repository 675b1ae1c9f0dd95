"""Users' values as HTML in which nothing of theirs can run or load."""

import json
from html import escape
from itertools import islice
from typing import Any

from django.utils.html import format_html
from django.utils.safestring import SafeString
from markdown_it import MarkdownIt

MAX_MARKDOWN_CHARS = 100_000
MAX_JSON_NODES = 5000
OPEN_LEVELS = 2

_markdown = MarkdownIt("commonmark", {"html": False, "breaks": True})
_markdown.enable(["table", "strikethrough"]).disable("image")


def _link(renderer: Any, tokens: Any, index: int, options: Any, env: Any) -> str:
    tokens[index].attrs |= {"rel": "noopener noreferrer nofollow", "target": "_blank"}
    return str(renderer.renderToken(tokens, index, options, env))


def _cell(renderer: Any, tokens: Any, index: int, options: Any, env: Any) -> str:
    if style := tokens[index].attrs.pop("style", None):  # the page's policy forbids inline styles
        tokens[index].attrs["class"] = style.removeprefix("text-align:")
    return str(renderer.renderToken(tokens, index, options, env))


def _heading(renderer: Any, tokens: Any, index: int, options: Any, env: Any) -> str:
    """An answer's headings stay out of the page's own outline."""
    return '<p class="heading">' if tokens[index].nesting > 0 else "</p>"


for _rule, _render in {
    "link_open": _link,
    "th_open": _cell,
    "td_open": _cell,
    "heading_open": _heading,
    "heading_close": _heading,
}.items():
    _markdown.add_render_rule(_rule, _render)
_markdown.validateLink = lambda url: url.lower().startswith(("http://", "https://", "mailto:"))  # type: ignore[method-assign]


def rendered(text: str, style: str) -> SafeString:
    """Renders text as `markdown`, `json`, `code` or, in any other style, as it stands."""
    if style == "markdown" and len(text) <= MAX_MARKDOWN_CHARS:
        return SafeString(f'<div class="markdown" dir="auto">{_markdown.render(text)}</div>')
    if style == "json":
        try:
            value = json.loads(text, parse_int=_Number, parse_float=_Number)
        except ValueError, RecursionError:  # only the start of a large value is at hand
            style = "code"
        else:
            return SafeString(f'<div class="json">{_Tree().node(value, "", 0)}</div>')
    if style == "code":
        return format_html('<pre class="code">{}</pre>', text)
    return format_html('<div class="plain" dir="auto">{}</div>', text)


class _Number(str):
    """A number as it was written, so that no digit is lost."""


class _Tree:
    def __init__(self) -> None:
        self.nodes_left = MAX_JSON_NODES

    def node(self, value: Any, label: str, level: int) -> str:
        self.nodes_left -= 1
        if not isinstance(value, dict | list) or not value:
            return f"<div>{label}{_scalar(value)}</div>"
        members = value.items() if isinstance(value, dict) else enumerate(value)
        lines = []
        for name, item in islice(members, max(self.nodes_left, 0)):
            lines.append(
                self.node(item, f'<span class="name">{escape(str(name))}:</span> ', level + 1)
            )
            if self.nodes_left <= 0:
                break
        if left_out := len(value) - len(lines):
            lines.append(f'<div class="dim">… {left_out:,} more, in the download</div>')
        if level == 0:
            return "".join(lines)
        size = f"{{{len(value):,}}}" if isinstance(value, dict) else f"[{len(value):,}]"
        opened = " open" if level < OPEN_LEVELS and len(value) <= 20 else ""
        summary = f'<summary>{label}<span class="dim">{size}</span></summary>'
        return f"<details{opened}>{summary}{''.join(lines)}</details>"


def _scalar(value: Any) -> str:
    if type(value) is str:
        return f'<span class="string">"{escape(value)}"</span>'
    return f'<span class="literal">{value if type(value) is _Number else json.dumps(value)}</span>'
