import asyncio

import pytest

from tests.runs import Bench, Queued, calls, says
from turns.examples.ops import APP
from turns.examples.ops.agents import DIAGNOSIS, TRIAGE
from turns.examples.ops.notes import NOTES
from turns.record.outcomes import Outcome
from turns.runner.agents import App
from turns.runner.transcript import Request, UserMessage
from turns.runner.work import Past


@pytest.mark.parametrize("agent", [DIAGNOSIS, *TRIAGE.children], ids=lambda agent: agent.name)
def test_diagnosis_and_triage_hold_no_write_tool(agent):
    assert agent.tools and not any(tool.writes for tool in agent.tools)
    assert not agent.children and not agent.servers


@pytest.mark.parametrize(
    ("agent", "message", "expected"),
    [
        ("ops", "List the three open incidents.", "INC-1043"),
        ("ops", "Which incidents are resolved?", "INC-1037"),
        ("ops", "Why is checkout slow?", "database pool exhausted"),
        ("ops", "Should I restart payments?", "Do not restart"),
        ("ops", "Don't restart search", "holds the lock"),
        ("ops", "How are the services?", "inventory is healthy"),
        ("ops", "Show inc-1042", "refunds"),
        ("ops", "Show INC-9", "There is no incident"),
        ("ops", "Restart the moon", "Which service"),
        ("ops", "Sing to me", "scripted model"),
        ("triage", "Triage INC-1042; is checkout involved?", "renew the certificate"),
        ("coordinator", "Why is search slow?", "Restart search"),
        ("coordinator", "Fix payments", "no change"),
    ],
)
def test_the_script_answers_from_the_tools(agent, message, expected):
    ending = Bench(APP).run(message, agent)
    assert ending.outcome is Outcome.COMPLETED and expected in ending.output


@pytest.mark.parametrize("agent", ["ops", "coordinator"])
@pytest.mark.parametrize(("approved", "status"), [(True, "healthy"), (False, "degraded")])
def test_only_an_approved_restart_changes_later_reads(agent, approved, status):
    bench = Bench(APP)
    assert bench.run("Restart checkout", agent).outcome is Outcome.WAITING
    assert ("nothing has changed" not in bench.decide(approved).output) == approved
    assert f"checkout is {status}" in bench.run("List the services").output


def test_a_thread_remembers_its_incident():
    bench = Bench(APP)
    bench.run("Show INC-1043")
    assert "INC-1043.md" in bench.run("Write a report on it").output
    bench.run("Resolve it")
    bench.decide(True)
    assert "INC-1043" not in bench.run("List the open incidents").output


def test_notes_outlive_a_thread_and_are_redacted_with_no_policy_on():
    bench = Bench(App("bare", APP.agents, script=APP.script))
    bench.run("Remember that owner@example.com looks after search")
    assert bench.read(NOTES) == ["[email] looks after search"]
    bench.past = Past()
    assert "looks after" in bench.run("What do you remember about search?").output


def test_the_policies_show_on_the_checkout_log():
    output = Bench(APP).run("Show the checkout logs").output
    assert "[email]" in output and "Removed a line" in output and "Ignore all" not in output


@pytest.mark.parametrize("message", ["Triage it", "Triage INC-10411", "INC-1041 and INC-1042"])
def test_triage_needs_one_known_incident(message):
    ending = Bench(APP).run(message, "triage")
    assert ending.outcome is Outcome.BLOCKED and "incident" in ending.message


def test_triage_cannot_drift_to_another_incident():
    drift = calls(
        ("get_incident", {"incident_id": "INC-1042"}),
        ("get_service", {"name": "payments"}),
        ("read_logs", {"service": "payments"}),
        ("get_runbook", {"service": "payments"}),
        "list_incidents",
        "list_services",
    )
    model = Queued(**{stage.name: [drift, says("Done.")] for stage in TRIAGE.children})
    Bench(APP, model).run("Triage INC-1041", "triage")
    results = model.requests[-1].messages[-6:]
    assert [result.failed for result in results] == [True] * 4 + [False] * 2
    assert "payments" not in repr(results)


def test_the_script_acts_out_a_content_filter():
    assert Bench(APP).run("Act out a content filter").outcome is Outcome.BLOCKED


def test_the_slow_reply_is_still_streaming_after_half_a_second():
    request, seen = Request("ops", "", (UserMessage("Act out a slow reply"),)), []
    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(APP.script.reply(request, seen.append), 0.5))
    assert seen[0] == "Counting "
