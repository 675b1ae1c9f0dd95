"""Python `repr`s, which some producers record in place of JSON."""

import pytest

from turns.formats.messages import parse_response
from turns.formats.python_repr import parse_repr


def test_literals_round_trip():
    value = [
        {"text": 'it\'s "a"\n\\ \x07 é \u2028 \U000e0001', "items": [1, -2.5, None, True], "x": {}}
    ]
    assert parse_repr(repr(value)) == value


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Reply(\n  parts=(Text(text='a'),),\n)", {"parts": [{"text": "a"}]}),
        ("content='a' role=<Role.USER: 'user'>", {"content": "a", "role": "user"}),
        (
            "Reply(data=<dict: 2 keys>, text='\\ud800')",
            {"data": "<dict: 2 keys>", "text": "\ufffd"},
        ),
    ],
)
def test_objects_become_dicts(text, expected):
    assert parse_repr(text) == expected


@pytest.mark.parametrize(
    "text",
    ["{'a': 'cut", "{'a': 1}}", "{'a': 1} is a dict", "{'a': " * 5000, "{'a': [" + "1," * 200_000],
    ids=["cut", "unbalanced", "prose", "deep", "long"],
)
def test_other_text_is_returned_unchanged(text):
    assert parse_repr(text) is text


@pytest.mark.parametrize("text", ["Point(x=1, y=2)", "User(name='a', role='admin')"])
def test_reply_that_resembles_a_repr_stays_text(text):
    assert parse_response(text).text == text
