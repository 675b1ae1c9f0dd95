"""How turns end, in shapes that the corpus does not hold."""

import pytest

from tests.records import read, session
from turns.record.tree import CHAIN_DEPTH

pytestmark = pytest.mark.django_db


def outline(turn):
    return (turn["agent"], turn["outcome"], *map(outline, turn["children"]))


def test_a_retry_that_works_is_one_step_with_two_attempts():
    (turn,) = read(session().asks("Go.").fails("RESOURCE_EXHAUSTED", "Slow down.").replies("Done."))
    (step,) = turn["steps"]
    assert [attempt["error_code"] for attempt in step["attempts"]] == ["RESOURCE_EXHAUSTED", None]
    assert (turn["outcome"], turn["error_code"]) == ("completed", None)


def test_a_tool_that_raises_carries_the_error_and_adds_no_step():
    (turn,) = read(session().asks("Go.").uses(("tool", {})).fails("OSError", "Refused."))
    (call,) = turn["tool_calls"]
    assert (len(turn["steps"]), call["status"], call["error_message"]) == (1, "error", "Refused.")


def test_an_error_among_several_open_calls_blames_none():
    (turn,) = read(session().asks("Go.").uses(("a", {}), ("b", {})).fails("OSError", "Refused."))
    assert [call["status"] for call in turn["tool_calls"]] == ["pending", "pending"]


def test_a_length_limit_given_as_an_error_code_keeps_its_text():
    (turn,) = read(session().asks("Go.").replies("It began", errorCode="MAX_TOKENS"))
    assert (turn["outcome"], turn["output"]) == ("truncated", "It began")


def test_a_failed_branch_fails_its_group_though_another_ends_later():
    made = session().asks("Go.").by("a").fails("E", "No.", branch="fan.a")
    (turn,) = read(made.by("b").replies("Fine.", branch="fan.b"))
    assert outline(turn) == ("fan", "failed", ("a", "failed"), ("b", "completed"))


def test_a_workflow_that_stops_between_stages_is_incomplete():
    node = {"path": "flow@1/a@1", "outputFor": ["flow@1/a@1"]}
    (turn,) = read(session().asks("Go.").by("a").replies("Half.", nodeInfo=node))
    assert outline(turn) == ("flow", "incomplete", ("a", "completed"))


def test_a_hand_off_that_nobody_takes_up_is_incomplete():
    made = session().asks("Go.").uses(("transfer_to_agent", {}))
    assert read(made.gets({}, actions={"transferToAgent": "b"}))[0]["outcome"] == "incomplete"


def test_a_caller_waits_while_its_child_does():
    made = session().asks("Go.").uses(("fixer", {}))
    (turn,) = read(made.by("fixer").uses(("restart", {})).waits_for_approval())
    assert outline(turn) == ("ops", "waiting", ("fixer", "waiting"))


def test_a_cancelled_task_cancels_the_child_at_work():
    made = session().asks("Go.").uses(("transfer_to_agent", {}))
    made.gets({}, actions={"transferToAgent": "b"}).by("b").uses(("slow", {}))
    assert outline(read(made, made.task("canceled"))[0]) == ("ops", "cancelled", ("b", "cancelled"))


def test_a_long_running_call_waits_and_then_takes_its_result():
    made = session().asks("Go.").uses(("ask_manager", {}))
    made.events[-1]["longRunningToolIds"] = [made.calls[0]["id"]]
    assert read(made)[0]["outcome"] == "waiting"
    (turn,) = read(made.gets({"ok": True}, author="user").replies("Approved."))
    assert (turn["outcome"], turn["tool_calls"][0]["result"]) == ("completed", {"ok": True})


def test_a_result_with_no_call_is_kept():
    made = session().asks("Go.").uses(("tool", {})).gets({"n": 1})
    del made.events[1]
    (call,) = read(made)[0]["tool_calls"]
    assert (call["step"], call["arguments"], call["result"]) == (None, None, {"n": 1})


def test_a_result_stamped_before_its_call_still_answers_it():
    made = session().asks("Go.").uses(("tool", {})).gets({"n": 1}).replies("Done.")
    made.events[2]["timestamp"] = made.events[1]["timestamp"] - 0.01
    (call,) = read(made)[0]["tool_calls"]
    assert (call["step"], call["status"]) == (1, "ok")


def test_a_thousand_hand_offs_stay_readable():
    made = session(agent="a").asks("Go.")
    for target in "ba" * 500:
        made.uses(("transfer_to_agent", {})).gets({}, actions={"transferToAgent": target}).by(
            target
        )
    (turn,) = read(made.replies("At last."))
    assert (turn["outcome"], turn["output"]) == ("completed", "At last.")


def handing(agents, busy=0):
    made = session(agent="a").asks("Go.")
    for number, target in enumerate(agents):
        if number < busy:
            made.uses(("look", {"number": number})).gets({})
        made.uses(("transfer_to_agent", {}))
        made.gets({}, actions={"transferToAgent": target}).by(target)
    return made


def test_late_in_a_chain_only_the_last_turn_has_its_ending():
    (turn,) = read(handing("ba" * 20).fails("LlmCallsLimitExceededError", "No more."))
    assert turn["verdict"]["headline"] == "The turn ran out of budget in a."
    kinds = []
    for _ in range(CHAIN_DEPTH - 1):
        kinds += (finding["kind"] for finding in turn["findings"])
        assert turn["outcome"] == "budget_exhausted"
        (turn,) = turn["children"]
    assert [*kinds, *(each["kind"] for each in turn["findings"])] == [
        "handoff_loop",
        "child_failed",
    ]
    beside = [child["outcome"] for child in turn["children"]]
    assert beside == ["completed"] * (40 - CHAIN_DEPTH) + ["budget_exhausted"]


def test_a_child_that_fails_late_in_a_chain_is_its_callers():
    made = handing([f"agent {number}" for number in range(40)])
    calls = made.uses(("helper", {})).calls
    made.by("helper").fails("E", "No.").calls = calls
    (turn,) = read(made.by("agent 39").gets({"error": "It failed."}).replies("It is done."))
    assert turn["verdict"]["headline"].startswith("The turn completed, but helper ended as failed")


def test_an_agent_that_speaks_again_late_in_a_chain_takes_the_work_back():
    made = handing([f"agent {number}" for number in range(20)]).replies("Mine.")
    (turn,) = read(made.by("agent 17").replies("Final."))
    assert (turn["agent"], turn["author"], turn["output"]) == ("a", "agent 17", "Final.")


def test_a_workflow_late_in_a_chain_goes_on_after_a_stage_that_handed_off():
    made = handing([*"ba" * 10, "pipeline"]).by("first").uses(("transfer_to_agent", {}))
    made.gets({}, actions={"transferToAgent": "c"}).by("c").replies("Not yet.")
    assert read(made.by("second").replies("Final."))[0]["output"] == "Final."


@pytest.mark.parametrize(
    ("busy", "loops"), [(30, [("c and d handed the work back and forth.", 9)]), (40, [])]
)
def test_a_loop_is_told_from_work_late_in_a_chain(busy, loops):
    (turn,) = read(handing("ba" * 14 + "cd" * 6, busy).replies("Done."))
    assert [(finding["message"], finding["times"]) for finding in turn["findings"]] == loops


def test_a_hand_off_to_a_workflow_puts_its_stages_under_the_hand_off():
    made = session().asks("Go.").uses(("transfer_to_agent", {}))
    made.gets({}, actions={"transferToAgent": "pipeline"}).by("a").replies("1").by("b").replies("2")
    stages = ("pipeline", "completed", ("a", "completed"), ("b", "completed"))
    assert outline(read(made)[0]) == ("ops", "completed", stages)
