"""Scores of stored turns, changes between runs, and JUnit XML."""

from xml.etree import ElementTree

import pytest

from tests.evals.making import question
from tests.records import send, session
from turns.evals import reports, results, scores
from turns.evals.reports import CaseReport, Report, SampleReport
from turns.evals.results import Tally
from turns.evals.scores import Failure
from turns.record.outcomes import Outcome
from turns.store.evals import reporting

LOOKED, READ = ("list_incidents", {"status": "open"}), ("read_logs", {})


def failed(project, answer, **expected):
    made = session().asks("What is open?").uses(("list_incidents", {"status": "open", "most": 5}))
    made.gets({"lines": "first\nINC-1041"}).uses(READ).gets({"log": "fine"}).replies(answer)
    turns = reporting.whole_turns(list(send(project, made).turns))
    return [each.check for each in scores.score(question(**expected), list(turns.values()))]


@pytest.mark.parametrize(
    ("check", "met", "unmet"),
    [
        ("outcome", Outcome.COMPLETED, Outcome.BLOCKED),
        ("calls", [LOOKED, READ], [READ, LOOKED]),
        ("calls", [READ], [READ, READ]),
        ("calls", [LOOKED], [("list_incidents", {"status": "closed"})]),
        ("forbidden_tools", ["restart"], ["read_logs"]),
        ("required_text", ["inc-1041"], ["INC-1042"]),
        ("forbidden_text", ["INC-1042"], ["OPEN"]),
        ("must_pause", [], ["read_logs"]),
        ("must_pause", [], ["restart"]),
        ("output_schema", {"required": ["open"]}, {"properties": {"open": {"type": "array"}}}),
        ("output_schema", {}, {"$ref": "#/$defs/missing"}),
        ("max_steps", 3, 2),
        ("max_tokens", None, 1),
    ],
)
def test_each_check_passes_and_fails_alone(project, check, met, unmet):
    answer = '{"open": "INC-1041"}'
    assert failed(project, answer, **{check: met}) == []
    assert failed(project, answer, **{check: unmet}) == [check]


def test_an_identifier_must_stand_in_a_result_and_a_schema_needs_json(project):
    assert failed(project, "INC-1041 and INC-7777 are open.") == ["grounded"]
    assert failed(project, "INC-7777 is open.", grounded=False) == []
    assert failed(project, "None.", output_schema={}) == ["output_schema"]
    assert failed(project, '{"n": NaN}', output_schema={}) == ["output_schema"]


def test_true_is_not_one_and_a_call_that_never_reached_its_tool_was_not_made(project):
    made = session().asks("Go.").uses(("look", {"at": [1]})).gets({})
    made.uses(("read", {})).gets({"error": "Bad arguments. id: Field required"}).replies("Done.")
    thread = list(reporting.whole_turns(list(send(project, made).turns)).values())

    def told(*wanted):
        return " ".join(each.message for each in scores.score(question(calls=[wanted]), thread))

    assert told("look", {"at": [1.0]}) == ""
    assert "did not call" in told("look", {"at": [True]})
    assert "never reached the tool: Bad arguments" in told("read", {})


@pytest.mark.parametrize(
    ("before", "after", "changes"),
    [
        ((2, 2), (0, 2), ["regressed"]),
        ((2, 2), (1, 2), ["regressed", "flaky"]),
        ((0, 2), (2, 2), ["fixed"]),
        ((1, 2), (2, 2), ["flaky"]),
        ((0, 1), (0, 3), []),
        ((0, 0), (0, 1), ["new"]),
        ((1, 1), (0, 0), ["missing"]),
    ],
)
def test_changes_between_runs(before, after, changes):
    assert results.changes({"a": Tally(*before)}, {"a": Tally(*after)}) == {"a": changes}


def test_junit_keeps_text_as_text():
    sample = SampleReport(1, ["t"], False, [Failure("outcome", '\x00\x1b[31m ]]> <b a="&">\uffff')])
    listed = [CaseReport("<a>", "ops", "failed", 0, 1, [sample]), CaseReport("b", "", "", 0, 0, [])]
    suite = ElementTree.fromstring(reports.as_junit(Report("s", 1, "", 1, 0, 1, 0, listed)))[0]
    assert [suite.get(count) for count in ("tests", "failures", "skipped")] == ["2", "1", "1"]
    assert suite[0].get("name") == "<a>"
    assert suite[0][0].get("message") == '\\u0000\\u001b[31m ]]> <b a="&">\\uffff'
