from tests.runs import Bench
from turns.examples.ops import APP
from turns.examples.ops.demo import DEMO
from turns.record.outcomes import Outcome
from turns.runner.agents import Budget
from turns.runner.work import Past


def test_the_demo_gives_every_outcome_a_delegation_and_a_workflow():
    bench, outcomes, with_children = Bench(APP), [], set()
    for turn in DEMO:
        if not turn.continues:
            bench.past = Past()
        ending = bench.run(turn.message, turn.agent, turn.steps and Budget(steps=turn.steps))
        if turn.then:
            assert ending.outcome is Outcome.WAITING, turn
            approved = turn.then == "approve"
            ending = (
                bench.cancel() if turn.then == "cancel" else bench.decide(approved, turn.reason)
            )
        outcomes.append(ending.outcome)
        if len(bench.folded.turns) > 1:
            with_children.add(turn.agent)
    assert outcomes == [turn.outcome for turn in DEMO]
    assert set(outcomes) == set(Outcome) - {Outcome.RUNNING, Outcome.INCOMPLETE}
    assert outcomes.count(Outcome.WAITING) == 1
    assert with_children == {"triage", "coordinator"}
