"""The stretch of a text in which a searched phrase stands."""

import re
from functools import lru_cache
from typing import NamedTuple

from turns.record.words import unescaped, words

BEFORE, AFTER = 30, 60  # characters


class Excerpt(NamedTuple):
    before: str
    match: str
    after: str


def excerpt(text: str, phrase: str, is_json: bool = False) -> Excerpt | None:
    """`phrase` is as `words` gives it. None unless the index would find it in this text."""
    text = unescaped(text) if is_json else text
    if f" {phrase} " not in f" {words(text)} ":
        return None
    start, end = _place(text, phrase)
    before, after = text[max(start - BEFORE, 0) : start], text[end : end + AFTER]
    return Excerpt("…" * (start > BEFORE) + before, text[start:end], after)


def _place(text: str, phrase: str) -> tuple[int, int]:
    """A character can stand for several letters or none, so each letter notes its source."""
    if text.isascii():
        pattern = "[^a-z0-9]+".join(map(re.escape, phrase.split()))
        found = re.search(rf"(?<![a-z0-9]){pattern}(?![a-z0-9])", text.lower())
        return found.span() if found else (0, 0)
    letters = list(map(_letters, text))
    wanted = "".join(map(_letters, phrase))
    sources = [at for at, each in enumerate(letters) for _ in each]
    for found in re.finditer(f"(?={re.escape(wanted)})", "".join(letters)):
        start, end = sources[found.start()], sources[found.start() + len(wanted) - 1] + 1
        # The same letters can also stand inside a longer word, or across two.
        if f" {phrase} " in f" {words(text[max(start - 1, 0) : end + 1])} ":
            return start, end
    return 0, 0


@lru_cache(maxsize=8192)
def _letters(character: str) -> str:
    return words(character).replace(" ", "")
