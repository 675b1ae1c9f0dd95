"""Lining up and word differences: right on small input, and bounded on any."""

import random
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from turns.diffs import words
from turns.diffs.sequences import MOVES_PER_SEARCH, Effort, aligned, matches

LETTERS = st.text("abc", max_size=14)
PROSE = st.text("ab 日本.\n", max_size=60)


def longest(a, b):
    @cache
    def length(x, y):
        if x == len(a) or y == len(b):
            return 0
        return 1 + length(x + 1, y + 1) if a[x] == b[y] else max(length(x + 1, y), length(x, y + 1))

    return length(0, 0)


def changed(a, b):
    pieces = words.compare(a, b, Effort()).pieces
    return [(piece.op, piece.text) for piece in pieces if piece.op in ("removed", "added")]


@given(LETTERS, LETTERS)
def test_matches_are_a_longest_common_subsequence(a, b):
    found = matches(a, b, Effort())
    assert len(found) == longest(a, b)
    assert all(a[x] == b[y] for x, y in found)
    for side in zip(*found, strict=True):
        assert list(side) == sorted(set(side))


@given(PROSE, PROSE)
def test_both_texts_can_be_read_back_from_the_pieces(a, b):
    pieces = words.compare(a, b, Effort()).pieces
    assert "".join(piece.text for piece in pieces if piece.op != "added") == a
    assert "".join(piece.text for piece in pieces if piece.op != "removed") == b


@pytest.mark.parametrize(
    ("a", "b", "removed", "added"),
    [
        ("restart checkout now", "restart checkin now", "checkout", "checkin"),
        ("it is very slow today", "it is quite fast today", "very slow", "quite fast"),
        ("数据库连接失败了", "数据库连接成功了", "失败", "成功"),
    ],
)
def test_changes_are_whole_words(a, b, removed, added):
    assert changed(a, b) == [("removed", removed), ("added", added)]


def test_one_word_is_found_in_a_megabyte_and_the_rest_is_skipped():
    half = "all is well " * 50_000
    found = words.compare(f"{half}up {half}", f"{half}down {half}", Effort())
    assert changed(f"{half}up {half}", f"{half}down {half}") == [
        ("removed", "up"),
        ("added", "down"),
    ]
    assert not found.cut
    assert sum(len(piece.text) for piece in found.pieces) < 1000
    assert sum(len(piece.text) + piece.chars for piece in found.pieces) == 2 * len(half) + 7


def test_unlike_megabytes_take_fixed_work_and_say_so():
    chance, effort = random.Random(1), Effort()
    a, b = (" ".join(chance.choices(["up", "down", "left"], k=250_000)) for _ in "ab")
    found = words.compare(a, b, effort)
    assert found.cut and found.rough
    assert Effort().moves - effort.moves < 2 * MOVES_PER_SEARCH
    assert sum(len(piece.text) for piece in found.pieces) < 2 * words.SHOWN_CHARS


def test_what_is_too_costly_to_line_up_is_paired_in_order():
    chance, effort = random.Random(1), Effort()
    a, b = (chance.choices(range(1, 6), k=5000) for _ in "ab")
    pairs = list(aligned(a, b, (lambda item: item, lambda _: None), effort))
    assert effort.gave_up
    assert pairs == list(zip(a, b, strict=True))
