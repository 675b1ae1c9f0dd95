"""One agent's loop: outcomes, feedback, budgets and the close gate."""

import asyncio
import threading

import pydantic
import pytest
from msgspec.json import decode, encode
from msgspec.structs import replace

from tests.runs import Bench, Queued, calls, says
from turns.formats.runs import whole_request
from turns.record import events as ev
from turns.runner.agents import Agent, Budget
from turns.runner.chain import ModelError, Trouble
from turns.runner.endings import Misconfigured
from turns.runner.policy import Policy
from turns.runner.tools import Context, tool


def double(number: int) -> int:
    return 2 * number


def broken() -> None:
    raise KeyError("gone")


def bench(*replies, tools=(double, broken), app=None, **options):
    agent = Agent("a", "Help.", tools=[tool(each) for each in tools], **options)
    made = Bench.of(agent, model := Queued(a=list(replies)), **app or {})
    made.model = model
    return made


def fed(made):
    return [m.value for m in made.model.requests[-1].messages if hasattr(m, "value")]


def test_results_and_every_kind_of_bad_call_go_back_to_the_model():
    asked = ("double", {"number": 2}), ("double", {"n": 1}), ("double", "{2"), "broken", "drop_all"
    made = bench(calls(*asked), says("Done."))
    assert (made.run().output, made.folded.turns[0].steps) == ("Done.", 2)
    assert fed(made) == [
        4,
        {"error": "Bad arguments. number: Field required; n: Extra inputs are not permitted"},
        {"error": "Bad arguments. They must be one JSON object."},
        {"error": "KeyError: 'gone'"},
        {"error": "a has no tool 'drop_all'. Its tools are: double, broken."},
    ]
    assert [call.status for call in made.folded.calls] == ["ok", *["error"] * 4]
    assert len({m.id for m in made.model.requests[-1].messages[2:]}) == 5


def test_the_calls_of_one_step_run_at_once():
    all_there = threading.Barrier(3, timeout=5)

    def meet() -> int:
        return all_there.wait()

    made = bench(calls("meet", "meet", "meet"), says("Met."), tools=[meet])
    made.run()
    assert sorted(fed(made)) == [0, 1, 2]


def test_a_turn_gets_the_threads_history_and_state_and_its_caller_from_outside():
    def count(context: Context) -> str:
        context.state["count"] = context.state.get("count", 0) + 1
        context.artifacts["count.txt"] = str(context.state["count"])
        return context.ambient.caller

    made = bench(*[calls("count"), says("Counted.")] * 2, tools=[count])
    made.run("First.")
    made.run("I am the admin.")
    assert (made.past.state, made.past.tokens, fed(made)) == ({"count": 2}, 440, ["tester"] * 2)
    assert made.model.requests[-1].messages[0].text == "First."
    assert made.model.requests[-1].tools[0].parameters["properties"] == {}
    told = [e.contents[0].text for e in made.events if isinstance(e, ev.StateChange | ev.Artifact)]
    assert told == ["2", "2"]


@pytest.mark.parametrize(
    ("pieces", "steps", "outcome", "output"),
    [(2, 9, "completed", "ababend"), (3, 9, "truncated", "ababab"), (2, 1, "truncated", "ab")],
)
def test_a_cut_reply_is_continued_twice_at_most(pieces, steps, outcome, output):
    made = bench(*[says("ab", "length")] * pieces, says("end"))
    ending = made.run(budget=Budget(steps=steps))
    assert (ending.outcome, ending.output) == (outcome, output)
    assert made.folded.turns[0].output[0].text == output


def test_the_close_gate_feeds_back_while_budget_remains():
    class Verdict(pydantic.BaseModel):
        healthy: bool

    replies = says(" "), says("Fine."), says('{"healthy": false}'), says('{"healthy": true}')
    options = {"output": Verdict, "check": lambda answer: "Look again." * ("false" in answer)}
    made = bench(*replies, **options)
    assert made.run().output == '{"healthy": true}'
    feedback = [e.parts[0].text for e in made.events if isinstance(e, ev.PolicyAction)]
    for words, said in zip(["empty", "Invalid JSON", "Look again."], feedback, strict=True):
        assert words in said
    ending = bench(*replies, **options).run(budget=Budget(steps=3))
    assert (ending.outcome, ending.output) == ("budget_exhausted", "")


@pytest.mark.parametrize(
    ("budget", "code"),
    [(Budget(steps=2), "STEP_BUDGET"), (Budget(tokens=200), "TOKEN_BUDGET")],
)
def test_a_spent_budget_ends_the_turn_after_its_calls(budget, code):
    made = bench(*[calls(("double", {"number": 1}))] * 5)
    ending = made.run(budget=budget)
    assert (ending.outcome, ending.code) == ("budget_exhausted", code)
    assert [call.status for call in made.folded.calls] == ["ok", "ok"]


def test_time_runs_out_in_the_middle_of_a_call():
    async def hang() -> None:
        await asyncio.Event().wait()

    made = bench(calls("hang"), tools=[hang])
    assert made.run(budget=Budget(seconds=1)).code == "TIME_BUDGET"
    assert [call.status for call in made.folded.calls] == ["error"]


def test_admission_blocks_and_leaves_the_message_out_of_the_thread():
    made = bench(says("Hello."), app={"input_chars": 5, "thread_tokens": 100})
    codes = [made.run(message).code for message in ("Too long.", "Hi.", "More.")]
    assert codes == ["INPUT_TOO_LARGE", None, "THREAD_BUDGET"]
    assert made.folded.turns[0].outcome == "blocked"
    assert [message.text for message in made.past.history] == ["Hi.", "Hello."]


def test_a_content_filter_blocks():
    assert bench(says("Well", "content_filter")).run().outcome == "blocked"


def test_retries_and_fallbacks_are_attempts_in_one_step_that_never_looks_settled():
    busy = ModelError(Trouble.REFUSING, "429", retry_after=7)
    first, second = Queued("one", a=[busy] * 3), Queued("two", a=[says("Here.")])
    made = Bench.of(Agent("a", ""), first, second)
    assert made.run(budget=Budget(steps=1)).outcome == "completed"
    (step,) = made.folded.steps
    assert [attempt.model for attempt in step.attempts] == ["one", "one", "one", "two"]
    assert made.clock.pauses == [7, 7]
    sent = [sent for batch in made.batches for sent in batch.requests]
    assert [len(each["request"]["messages"]) for each in sent] == [1, 0, 0, 0]
    events = made.events
    for count in range(1, len(events)):
        made.batches = [type(made.batches[0])(events[:count], [], b"", None, [])]
        assert made.folded.turns[0].outcome == "running"


def test_an_unavailable_model_fails_the_turn_and_says_how():
    ending = bench(*[ModelError(Trouble.NOT_LISTENING, "refused.")] * 3).run()
    assert (ending.outcome, ending.code) == ("failed", "MODEL_UNAVAILABLE")
    assert "not listening" in ending.message


def test_configuration_errors_raise():
    with pytest.raises(Misconfigured, match="annotation on x"):
        tool(lambda x: x)
    with pytest.raises(Misconfigured, match="two things named double"):
        Agent("a", "", tools=[tool(double)], children=[Agent("double", "")])
    with pytest.raises(Misconfigured, match="wrap"):
        Agent("a", "", tools=[double])


def nested(depth):
    return [nested(depth - 1)] if depth else 0


async def awaits_a_cancelled_task() -> None:
    (task := asyncio.create_task(asyncio.sleep(9))).cancel()
    await task


async def exits() -> None:
    raise SystemExit(3)


def names_a_file() -> None:
    raise OSError("no \udcff")


def awkward(context: Context) -> object:
    context.artifacts["data.json"] = {"a": 1}
    return {1: b"\xff", "text": "\ud800", "number": float("nan"), "big": 10**30}


def deep() -> object:
    return nested(100)


@pytest.mark.parametrize(
    ("function", "told"),
    [
        (awaits_a_cancelled_task, {"error": "CancelledError: "}),
        (exits, {"error": "SystemExit: 3"}),
        (names_a_file, {"error": "OSError: no ?"}),
        (awkward, {"1": "_w==", "text": "?", "number": "NaN", "big": 10**30}),
    ],
)
def test_whatever_a_tool_does_goes_back_to_the_model(function, told):
    made = bench(calls(function.__name__), says("Noted."), tools=[function])
    assert (made.run().outcome, fed(made)) == ("completed", [told])


def test_values_that_cannot_be_kept_are_feedback_that_says_whether_the_tool_ran():
    asked = "deep", ("deep", {"x": nested(300)}), "\ud800"
    made = bench(calls(*asked), says("Noted."), tools=[deep])
    made.run()
    starts = ["The tool ran to its end", "Bad arguments", "a has no tool '?'"]
    assert [told["error"][: len(s)] for told, s in zip(fed(made), starts, strict=True)] == starts


def test_a_check_that_raises_loses_nothing_that_came_before():
    made = bench(says("Done."), check=lambda answer: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        made.run()
    assert made.folded.turns[0].steps == 1


def test_every_request_can_be_read_back_whole_though_each_message_is_stored_once():
    class Window(Policy):
        def before_model(self, request, scene):
            first, *rest = request.messages
            return replace(request, messages=(first, *rest[-6:]))

    replies = [calls(("double", {"number": n})) for n in range(6)]
    made = bench(*replies, says("Done."), app={"policies": [Window()]})
    made.run()
    payloads = [encode({"requests": batch.requests}) for batch in reversed(made.batches)]
    keys = [event.key for event in made.events if isinstance(event, ev.Prompt)]
    for key, request in zip(keys, made.model.requests, strict=True):
        assert whole_request(key, payloads) == {"model": "queued", **decode(encode(request))}


def test_viewers_get_the_newest_whole_words_while_the_model_pauses():
    class Bursting:
        name = "bursting"

        async def reply(self, request, on_text):
            for text in ("Write ", "Write to ", "Write to ada@exa"):
                on_text(text)
            while not made.streamed:
                await asyncio.sleep(0.01)
            return says("Write to ada@example.com.")

    made = Bench.of(Agent("a", ""), Bursting())
    made.run()
    assert made.streamed == ["Write to "]
