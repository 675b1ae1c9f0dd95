"""Pauses, refusals and structured answers, as real frameworks record them."""

from pathlib import Path

import pytest

from tests.records import read

pytestmark = pytest.mark.django_db

CAPTURES = Path(__file__).parents[1] / "captures"
HEALTHY = "Checkout is healthy."
WAITING = ("waiting", None, ["pending"])
REJECTED = ("completed", HEALTHY, ["rejected"])
EXPECTED = {
    "adk-child-outlasts": ("completed", "Soon.", ["ok", "ok"]),
    "adk-handled-tool": ("completed", "Later.", ["error"]),
    "adk-sequential": ("completed", HEALTHY, []),
    "langgraph-graph-resumed": ("completed", HEALTHY, ["ok"]),
    "langgraph-graph-waiting": WAITING,
    "langgraph-rejected": REJECTED,
    "langgraph-waiting": WAITING,
    "openai-agents-approved": ("completed", HEALTHY, ["ok"]),
    "openai-agents-no-result": ("completed", HEALTHY, ["ok"]),
    "openai-agents-rejected": REJECTED,
    "openai-agents-waiting": WAITING,
    "pydantic-ai-rejected": REJECTED,
    "pydantic-ai-structured": ("completed", '{"healthy":true}', ["ok", "ok"]),
    "pydantic-ai-rejected-unsaid": ("completed", None, ["rejected"]),
    "pydantic-ai-structured-retry": ("completed", None, ["error", "ok"]),
    "strands-approved": ("completed", HEALTHY, ["ok"]),
    "strands-structured": ("completed", '{"healthy":true}', ["ok", "ok"]),
    "strands-waiting": WAITING,
    "vercel6-rejected": REJECTED,
    "vercel6-waiting": WAITING,
    "vercel7-rejected": REJECTED,
    "vercel7-waiting": WAITING,
}


@pytest.mark.parametrize("name", EXPECTED)
def test_a_capture_is_one_turn_that_ends_as_the_run_did(name):
    (path,) = CAPTURES.glob(f"{name}.*")
    (turn,) = read(path.read_bytes())
    statuses = [call["status"] for call in turn["tool_calls"]]
    assert (turn["outcome"], turn["output"], statuses) == EXPECTED[name]
    assert turn["agent"]


def test_a_structured_answers_result_in_the_next_request_does_not_join_the_two_turns():
    turns = read((CAPTURES / "pydantic-ai-structured-thread.pb").read_bytes())
    assert [turn["input"] for turn in turns] == ["q1", "q2", "q3"]


def test_a_hand_off_back_to_the_first_agent_is_a_turn_of_its_own():
    (first,) = read((CAPTURES / "adk-hands-back.pb").read_bytes())
    (second,) = first["children"]
    (third,) = second["children"]
    found = [
        (turn["agent"], turn["outcome"], len(turn["steps"])) for turn in (first, second, third)
    ]
    assert found == [(agent, "completed", 1) for agent in ("ops", "dba", "ops")]
