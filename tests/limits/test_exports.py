"""Anybody can write an export, so the events of a turn that ran here are checked too."""

import json

import pytest

from tests.records import send

NOW = 1_800_000_000 * 10**9


def exported(**members):
    event = {"source": "studio", "key": "1", "time": NOW, "author": "a"} | members
    record = {"stamps": {"invocation": "one"}, "events": [event]}
    return json.dumps({"turn_studio_export": 1, "format": "run", "record": record}).encode()


@pytest.mark.parametrize("wrong", [-(10**30), 10**30])
@pytest.mark.parametrize(
    ("right", "event"),
    [
        (NOW, lambda n: {"type": "Opening", "began": n}),
        (2**63 - 1, lambda n: {"type": "Opening", "budget": {"tokens": n}}),
        (NOW, lambda n: {"type": "Reply", "timing": {"began": NOW, "ended": n}}),
        (10**7, lambda n: {"type": "Reply", "usage": {"input": n}}),
        (10**9, lambda n: {"type": "Message", "order": n}),
    ],
    ids=["began", "budget", "ended", "tokens", "order"],
)
def test_a_number_that_no_page_could_show_is_refused(project, right, wrong, event):
    (refusal,) = send(project, exported(**event(wrong))).refusals
    assert "not one that the runner writes" in refusal.cause
    assert not send(project, exported(**event(right))).refused
