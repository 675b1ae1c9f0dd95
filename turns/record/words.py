"""Text as search sees it. Both databases index these words, so they find the same turns."""

import re
import unicodedata
from collections.abc import Iterator

LONGEST = 64  # characters of a word that count
STRETCH = 2**17  # characters

_ASCII = bytes(ord(c.lower()) if c.isalnum() and c.isascii() else 32 for c in map(chr, range(256)))
# Thai, Lao, Myanmar, Khmer, kana and Han put no space between words, so each character is one.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
_WORD = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+")
_GAP = re.compile(r"[ \n,]")
_ACCENTS = re.compile("[\u0300-\u036f]")
_ESCAPE = re.compile(r"\\(?<!\\\\)\\*+(?:[nrtbf]|u00[01][0-9a-f])")  # one try for each run


def unescaped(json: str) -> str:
    """With a space for each escaped line end or control character, so that none joins a word."""
    return _ESCAPE.sub(" ", json) if "\\" in json else json


def words(text: str, is_json: bool = False) -> str:
    """Lower-case words without accents, with a space between each two."""
    if len(text) <= STRETCH:
        return _words(text, is_json)
    return " ".join(filter(None, (_words(each, is_json) for each in stretches(text))))


def stretches(text: str) -> Iterator[str]:
    """In parts that take little memory to work on, and that end between words if they can."""
    start = 0
    while start < len(text):
        gap = _GAP.search(text, start + STRETCH, start + 2 * STRETCH)
        end = gap.end() if gap else start + 2 * STRETCH
        yield text[start:end]
        start = end


def _words(text: str, is_json: bool) -> str:
    text = unescaped(text) if is_json else text
    if text.isascii():  # the same result, several times sooner
        found = text.encode().translate(_ASCII).decode().split()
    else:
        bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
        found = _WORD.findall(unicodedata.normalize("NFC", bare))
    if found and len(text) > LONGEST and max(map(len, found)) > LONGEST:
        found = [word[:LONGEST] for word in found]
    # One ligature can stand for 18 letters, so a text of nothing else is cut short.
    return " ".join(found)[: 2 * len(text) + LONGEST]
