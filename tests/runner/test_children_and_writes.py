"""Delegation, workflows, hooks, approvals, and taking a turn up again."""

import pytest
from msgspec.structs import replace

from tests.runs import Bench, Queued, calls, says
from turns.record import events as ev
from turns.record.outcomes import Outcome
from turns.runner.agents import Agent, Budget, Workflow
from turns.runner.endings import Misconfigured, Stop
from turns.runner.policy import Policy
from turns.runner.tools import Context, ToolError, guarded, tool

RESTART = calls(("restart", {"name": "db"}))


def restart(name: str, context: Context) -> str:
    context.shelf.add("restarts", name)
    return "restarted"


def look(context: Context) -> object:
    context.shelf.add("looks", 1)
    return context.pinned


def to(agent):
    return (agent, {"request": "See to it."})


def outline(made):
    return [(t.agent, t.relation, t.outcome, t.steps) for t in made.folded.turns]


FIXER = Agent("fixer", "", tools=[guarded(restart), tool(look)])
READER = Agent("reader", "", tools=[tool(look)])
LEAD = Agent("lead", "", children=[FIXER, READER])


def test_a_child_has_its_own_budget_and_only_its_own_tools():
    model = Queued(lead=[calls(to("reader")), says("All done.")], reader=[RESTART, says("Cannot.")])
    made = Bench.of(LEAD, model)
    assert made.run(budget=Budget(steps=2)).output == "All done."
    assert outline(made) == [
        ("lead", "request", "completed", 2),
        ("reader", "delegation", "completed", 2),
    ]
    assert (made.lists["restarts"], made.past.tokens) == ([], 440)
    assert [message.text for message in model.requests[1].messages] == ["See to it."]
    assert model.requests[-1].messages[-1].value == {"answer": "Cannot."}


def test_delegation_stops_at_the_budgets_depth():
    model = Queued(top=[calls(to("lead")), says("A.")], lead=[calls(to("reader")), says("B.")])
    made = Bench.of(Agent("top", "", children=[LEAD]), model)
    made.run(budget=Budget(depth=1))
    assert "no deeper" in model.requests[2].messages[-1].value["error"]


@pytest.mark.parametrize(("approved", "status"), [(True, "ok"), (False, "rejected")])
def test_a_write_in_a_child_waits_for_a_decision(approved, status):
    model = Queued(
        lead=[calls(to("fixer"), to("reader")), says("Over.")],
        fixer=[RESTART, says("Fixed.")],
        reader=[calls("look"), says("Seen.")],
    )
    made = Bench.of(LEAD, model)
    assert made.run().outcome == "waiting"
    assert [turn[2] for turn in outline(made)] == ["waiting", "waiting", "completed"]
    assert made.lists["restarts"] == []
    assert made.decide(approved, "Not now.").outcome == "completed"
    assert (made.lists["restarts"], made.lists["looks"]) == (["db"] * approved, [1])
    assert [call.status for call in made.folded.calls if call.name == "restart"] == [status]
    assert approved or "Not now." in model.requests[-2].messages[-1].value["error"]


def test_cancelling_closes_children_and_calls_and_leaves_the_thread_usable():
    model = Queued(lead=[calls(to("fixer")), says("Again.")], fixer=[RESTART])
    made = Bench.of(LEAD, model)
    made.run()
    made.cancel()
    assert [turn[2] for turn in outline(made)] == ["cancelled"] * 2
    assert [call.status for call in made.folded.calls] == ["error"] * 2
    assert made.run().outcome == "completed"
    roles = [type(message).__name__ for message in model.requests[-1].messages]
    assert roles == ["UserMessage", "ModelMessage", "ToolMessage", "UserMessage"]


def test_the_switch_stops_every_write_before_anyone_is_asked():
    made = Bench.of(FIXER, Queued(fixer=[RESTART, says("No.")]), writes=False)
    assert (made.run().outcome, made.lists["restarts"]) == ("completed", [])


def test_from_any_recorded_batch_no_recorded_call_or_write_runs_again():
    agent = Agent("a", "", tools=[tool(restart, writes=True), tool(look)])
    script = [calls("look"), RESTART, says("Done.")]
    whole = Bench.of(agent, Queued(a=list(script)))
    whole.run()
    unsure = 0
    for count in range(1, len(whole.batches)):
        made = Bench.of(agent, model := Queued())
        made.agent, made.batches = agent, whole.batches[:count]
        root = made.work.root
        answered = {e.name for e in made.events if isinstance(e, ev.Result)}
        began = any(call.began for call in root.calls)
        model.replies["a"] = script[root.steps :]
        assert made.resume().outcome == "completed"
        assert len(made.lists["looks"]) == ("look" not in answered)
        assert len(made.lists["restarts"]) == (not began and "restart" not in answered)
        unsure += "may have taken effect" in str(made.past.history)
    assert unsure


def test_workflows_pass_answers_on_and_pin_what_their_tools_see():
    a, b, c = (Agent(name, "", tools=[tool(look)]) for name in "abc")
    flow = Workflow("flow", [a, Workflow("both", [b, c], parallel=True)], pin=lambda m: {"on": m})
    made = Bench.of(
        flow, model := Queued(a=[says("A.")], b=[calls("look"), says("B.")], c=[says("C.")])
    )
    assert made.run("INC-1").output == "## b\nB.\n\n## c\nC."
    assert [turn[:2] for turn in outline(made)] == [
        ("flow", "request"),
        *((name, "stage") for name in ("a", "both", "b", "c")),
    ]
    asked, _, result = model.requests[-1].messages
    assert (asked.text, result.value) == ("INC-1\n\n## a\nA.", {"on": "INC-1"})


def test_a_workflow_ends_as_its_first_unsuccessful_stage_does():
    flow = Workflow("flow", [Agent("a", ""), Agent("b", "")])
    made = Bench.of(flow, Queued(a=[says("", "content_filter")]))
    assert made.run().outcome == "blocked"
    root, stage = made.folded.turns
    assert root.ended_in == stage.key


class House(Policy):
    def before_model(self, request, scene):
        return replace(request, instructions="House rules.")

    def before_tool(self, call, scene):
        if call.name == "look":
            raise ToolError("Not allowed.")
        return replace(call, arguments={"name": "replica"}) if call.name == "restart" else call

    def after_model(self, message, scene):
        if "rude" in message.text:
            raise Stop(Outcome.BLOCKED, "RUDE", "Too rude.")
        return message

    def before_record(self, value):
        return value.replace("Ada", "[name]") if isinstance(value, str) else value


def test_a_hook_governs_a_newly_added_sub_agent_and_each_change_is_an_event():
    newcomer = Agent("newcomer", "My own rules.", tools=FIXER.tools)
    model = Queued(
        lead=[calls(to("newcomer")), says("Told Ada so.")],
        newcomer=[calls("look", ("restart", {"name": "db"})), says("rude")],
    )
    made = Bench.of(Agent("lead", "", children=[newcomer]), model, policies=[House()])
    made.run()
    (approval,) = (event for event in made.events if isinstance(event, ev.Approval))
    assert approval.detail.text == '{"name":"replica"}'
    assert made.decide(True).output == "Told Ada so."
    assert {request.instructions for request in model.requests} == {"House rules."}
    assert (made.lists["looks"], made.lists["restarts"]) == ([], ["replica"])
    assert outline(made)[1] == ("newcomer", "delegation", "blocked", 2)
    assert "Ada" not in str(made.events) + str(made.streamed)
    acts = [(e.author, e.parts[0].text) for e in made.events if isinstance(e, ev.PolicyAction)]
    assert {
        ("newcomer", "Changed the request."),
        ("newcomer", "Changed the call to restart."),
    } <= set(acts)
    assert any("on the record" in words for _, words in acts)


def test_the_script_does_not_finish_what_a_real_model_began():
    real, script = Queued(fixer=[RESTART]), Queued("scripted")
    first, second = Bench.of(FIXER, real, script=script), Bench.of(FIXER, script=script)
    first.run()
    second.agent, second.batches = FIXER, first.batches
    with pytest.raises(Misconfigured, match="AGENT_MODEL"):
        second.decide(True)
    assert second.lists["restarts"] == []
