import time

from turns.runner.inheriting import UNANSWERED, well_formed
from turns.runner.transcript import CallRequest, ModelMessage, ToolMessage


def asks(*ids):
    return ModelMessage(calls=tuple(CallRequest(id, "probe", {}) for id in ids))


def test_a_repeated_id_answers_the_newest_reply_first_and_its_calls_in_order():
    results = [ToolMessage("a", "probe", value) for value in (1, 2, 3)]
    formed = well_formed([asks("a", "a"), asks("a", "b", "a"), *results])
    values = [each.value for each in formed if isinstance(each, ToolMessage)]
    assert values == [3, UNANSWERED, 1, UNANSWERED, 2]


def test_a_long_conversation_takes_linear_time():
    def cost(steps):
        pairs = ((asks(str(n)), ToolMessage(str(n), "probe", n)) for n in range(steps))
        messages, began = [each for pair in pairs for each in pair], time.process_time()
        assert well_formed(messages)[-1].value == steps - 1
        return (time.process_time() - began) / steps

    assert min(cost(5000) for _ in range(3)) < 5 * cost(250)
