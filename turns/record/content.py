"""Users' values, in a form that stays small however large the value is."""

import hashlib
from typing import Any, Literal

import msgspec

# Holding a shorter value apart would take more room, in previews and indexes, than it saves.
INLINE_BYTES = 512
LINE_CHARS = 300
PREVIEW_CHARS = 160

ContentKind = Literal["text", "code", "json", "file", "link"]


class Content(msgspec.Struct, frozen=True, omit_defaults=True):
    """A short value whole, or the preview of a long one with the digest that finds the rest."""

    text: str = ""
    kind: ContentKind = "text"
    digest: str | None = None
    size: int = 0
    media_type: str | None = None
    name: str | None = None
    continues: bool = False  # it is the next chunk of the text before it


Parts = tuple[Content, ...]


class Texts(dict[str, bytes]):
    """Makes contents, and keeps each long value once, by its digest."""

    def text(self, text: str, kind: ContentKind = "text") -> Content:
        return self._content(text.encode(), kind)

    def json(self, value: Any) -> Content:
        return self._content(msgspec.json.encode(value), "json")

    def file(self, data: bytes, media_type: str | None, name: str | None) -> Content:
        return Content("", "file", self._keep(data), len(data), media_type, name)

    def _content(self, data: bytes, kind: ContentKind) -> Content:
        if len(data) <= INLINE_BYTES:
            return Content(data.decode(), kind)
        preview = data[: PREVIEW_CHARS * 4].decode(errors="ignore")[:PREVIEW_CHARS]
        return Content(preview, kind, self._keep(data), len(data))

    def _keep(self, data: bytes) -> str:
        digest = short_digest(data)
        self[digest] = data
        return digest


def short_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def one_line(parts: Parts) -> str:
    """A preview of some parts, for lists."""
    words = (
        f"[{part.name or part.media_type or 'file'}]"
        if part.kind == "file"
        else part.text + ("…" if part.digest else "")
        for part in parts
    )
    line = " ".join(" ".join(words).split())
    return line if len(line) <= LINE_CHARS else line[:LINE_CHARS] + "…"
