import pytest

from tests.records import ALL_CASES, case_name, expected, send, turns_of

pytestmark = pytest.mark.both_modes


def select_expected_fields(actual, expected_fields):
    """Return the fields of `actual` that `expected_fields` has, each replaced if it matches."""
    selected = {}
    for name, expected_value in expected_fields.items():
        value = len(actual[name]) if name == "steps" else actual[name]
        if name in ("children", "tool_calls") and len(value) == len(expected_value):
            value = list(map(select_expected_fields, value, expected_value, strict=True))
        selected[name] = expected_value if is_match(value, expected_value) else value
    return selected


def is_match(value, expected_value):
    if isinstance(expected_value, dict) and expected_value.keys() == {"not"}:
        return value not in expected_value["not"]
    if isinstance(expected_value, float):
        return value == pytest.approx(expected_value, rel=0.01)
    return not (value or expected_value)


@pytest.mark.parametrize("case", ALL_CASES, ids=case_name)
def test_files_sent_in_reverse_give_the_expected_turns(project, case):
    """`test_any_order.py` shows that other orders give the same turns."""
    answer = expected(case)
    for name in reversed(answer["files"]):
        assert bool(send(project, (case / name).read_bytes()).refused) == (not answer["turns"])
    turns = turns_of(project)
    assert len(turns) == len(answer["turns"])
    assert list(map(select_expected_fields, turns, answer["turns"], strict=True)) == answer["turns"]
    thread_count = len({turn["thread"] for turn in turns})
    assert thread_count == answer.get("threads", thread_count)
