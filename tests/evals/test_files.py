"""Eval set files, against ADK's own loader."""

import json
from dataclasses import replace

import pytest

from tests.evals.making import case, question
from tests.records import CORPUS
from turns.evals import cases, files
from turns.evals.cases import BadEval, Call
from turns.examples.ops import APP

RECORDED = sorted(CORPUS.glob("adk/*/*.evalset.json"))


def loaded_by_adk(tmp_path, data):
    from google.adk.evaluation.local_eval_sets_manager import load_eval_set_from_file

    (path := tmp_path / "set.evalset.json").write_bytes(data)
    return load_eval_set_from_file(str(path), "set")


def rewritten(found):
    its = [cases.read(cases.written(each)) for each in found.cases]
    return files.written(found.name, found.head, its)


def of(*documents):
    return json.dumps({"eval_set_id": "checks", "eval_cases": documents}).encode()


@pytest.mark.parametrize("path", RECORDED, ids=lambda path: path.parent.name)
def test_a_file_of_adk_is_read_and_written_back_with_nothing_lost(path, tmp_path):
    original = json.loads(path.read_bytes()) | {"owner": "desk-a"}
    original["eval_cases"][0]["ticket"] = {"Kept_As": "it is"}
    found = files.read(json.dumps(original).encode())
    assert found.cases[0].questions[0].calls == [Call("read_sensor", {"bench": "A1"})]
    again = json.loads(rewritten(found))
    for each in again["eval_cases"]:
        del each["turn_studio"]
    assert again == original

    first = found.cases[0].questions[0]
    first.calls, first.message, first.expected.max_steps = [Call("water")], "Water it.", 3
    loaded = loaded_by_adk(tmp_path, rewritten(found))
    invocation = loaded.eval_cases[0].conversation[0]
    assert [each.name for each in invocation.intermediate_data.tool_uses] == ["water"]
    assert invocation.user_content.parts[0].text == "Water it."
    for by_alias in (False, True):  # as ADK saves it, and as its server sends it
        back = files.read(loaded.model_dump_json(by_alias=by_alias).encode()).cases[0]
        assert (back.questions[0].calls, back.questions[0].expected) == (
            first.calls,
            first.expected,
        )
        back.questions[0].message = "Again."
        assert loaded_by_adk(tmp_path, of(cases.written(back)))


def test_adk_loads_the_shipped_set_and_a_case_with_state(tmp_path):
    assert len(loaded_by_adk(tmp_path, APP.eval_sets[0].read_bytes()).eval_cases) == 8
    made = case("one", replace(question(), reference="Gone."), state={"Region_Name": "eu"})
    (loaded,) = loaded_by_adk(tmp_path, of(made)).eval_cases
    assert loaded.session_input.state == {"Region_Name": "eu"}


def test_the_first_layout_becomes_the_current_one(tmp_path):
    turn = {"query": "Hi.", "expected_tool_use": [{"tool_name": "wave", "tool_input": {"n": 1}}]}
    for document in ([turn], [{"name": "case_1", "data": [turn]}]):
        found = files.read(json.dumps(document).encode(), "old.test.json")
        assert (found.name, found.cases[0].questions[0].calls) == ("old", [Call("wave", {"n": 1})])
        assert loaded_by_adk(tmp_path, rewritten(found)).eval_cases[0].eval_id == "case_1"


def test_a_recorded_confirmation_answers_the_approval_and_other_parts_skip_the_case():
    answer = {"name": "adk_request_confirmation", "response": {"confirmed": True}}
    confirmed, pictured = case("confirmed", question()), case("pictured", question())
    confirmed["conversation"].append({"user_content": {"parts": [{"function_response": answer}]}})
    pictured["conversation"][0]["user_content"]["parts"].append({"file_data": {"file_uri": "a"}})
    played = {"eval_id": "played", "conversation_scenario": {"starting_prompt": "Hi."}}
    first, *others = files.read(of(confirmed, pictured, played)).cases
    assert [each.expected.approve for each in first.questions] == [True]
    assert len(cases.written(first)["conversation"]) == 2
    assert [bool(each.obstacle) for each in (first, *others)] == [False, True, True]


def expecting(**expected):
    return of(case("one", question()) | {"turn_studio": {"turns": [expected]}})


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"{", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b"[1]", "not an ADK eval set"),
        (b"{}", "no list of eval_cases"),
        (of({"conversation": []}), "needs an eval_id"),
        (of({"eval_id": "one", "conversation": []}), "1 to 50 turns"),
        (of(case("one", question()), case("one", question())), "2 cases have"),
        (expecting(requierd_text=["a"]), "unknown field requierd_text"),
        (expecting(outcome="waiting"), "use must_pause"),
        (expecting(output_schema={"type": "thing"}), "no JSON Schema"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(data, cause):
    with pytest.raises(BadEval, match=cause):
        files.read(data)
