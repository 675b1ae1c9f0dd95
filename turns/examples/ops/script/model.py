"""The scripted model. It keeps no state: each reply replays its play over the turn so far."""

import asyncio
import re
import secrets
from collections.abc import Callable, Sequence

from turns.examples.ops.script.rules import play_for
from turns.record.events import Usage
from turns.record.outcomes import reads_as_refusal
from turns.runner.chain import ModelError, Trouble
from turns.runner.policies.turn_start import turn_start
from turns.runner.policies.values import encoded
from turns.runner.transcript import (
    CallRequest,
    Message,
    ModelMessage,
    Request,
    Response,
    ToolMessage,
    UserMessage,
)

OUTAGE = "act out an outage"
CUT_OFF = "act out a cut-off reply"
FILTERED = "act out a content filter"
SLOW = "act out a slow reply"

PAUSE_S = 0.003
MOST_PAUSES = 50  # a longer reply streams several words at a time
SLOW_PAUSE_S = 0.1
_ENDLESS = "One thing led to another, and that thing led to one more, and "
_LOST = "I am a scripted model, and cannot read these results. Set AGENT_MODEL for a real one."
_COUNTING = "Counting slowly, so that you can cancel: " + " ".join(map(str, range(1, 401)))


class ScriptedModel:
    name = "scripted"

    async def reply(self, request: Request, on_text: Callable[[str], None]) -> Response:
        first, *since = request.messages[turn_start(request.messages) :]
        text = first.text if isinstance(first, UserMessage) else ""
        asked = text.lower()
        if OUTAGE in asked:
            raise ModelError(Trouble.NOT_LISTENING, "a scripted outage.", retry_after=0)
        if FILTERED in asked:
            message, finish = ModelMessage(), "content_filter"
        elif CUT_OFF in asked:
            message, finish = ModelMessage(_ENDLESS), "length"
        elif SLOW in asked:
            message, finish = ModelMessage(_COUNTING), "stop"
        else:
            message = _next_message(request.agent, text, since)
            finish = "tool_call" if message.calls else "stop"
        await _stream(message.text, on_text, slowly=message.text == _COUNTING)
        usage = Usage(input=len(encoded(request)) // 4, output=len(encoded(message)) // 4)
        return Response(message, finish, usage)


def _next_message(agent: str, text: str, since: Sequence[Message]) -> ModelMessage:
    results = {each.id: each for each in since if isinstance(each, ToolMessage)}
    steps = (each.calls for each in since if isinstance(each, ModelMessage) and each.calls)
    play = play_for(agent, text)
    try:
        wanted = next(play)
        for calls in steps:
            answers = [results[call.id] for call in calls]
            if failed := next((each for each in answers if each.failed), None):
                return ModelMessage(_apology(failed))
            wanted = play.send([each.value for each in answers])
    except StopIteration as end:
        return ModelMessage(end.value)
    except LookupError, TypeError, ValueError, AttributeError:  # a fork can give it any result
        return ModelMessage(_LOST)
    return ModelMessage(
        calls=tuple(CallRequest(f"call_{secrets.token_hex(6)}", *call) for call in wanted)
    )


def _apology(result: ToolMessage) -> str:
    error = str(result.value["error"] if isinstance(result.value, dict) else result.value)
    if reads_as_refusal(error):
        return f"I did not run {result.name}, so nothing has changed. {error}"
    return f"The call to {result.name} failed. {error}"


async def _stream(text: str, on_text: Callable[[str], None], *, slowly: bool) -> None:
    ends = [word.end() for word in re.finditer(r"\S+\s*", text)]
    stride = 1 if slowly else len(ends) // MOST_PAUSES + 1
    for end in ends[::-stride][::-1]:
        on_text(text[:end])
        await asyncio.sleep(SLOW_PAUSE_S if slowly else PAUSE_S)
