"""One case of an ADK eval set. Its document is kept whole, and only what is edited is rewritten.

Messages, state and expected calls stand in ADK's own members. The other expectations stand under
`turn_studio`, on the case, where ADK allows members that it does not know.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

import msgspec
lazy import jsonschema

from turns.formats.adk_parts import CONFIRMATION, PAUSES
from turns.formats.adk_shapes import Part
from turns.formats.entries import Unreadable
from turns.formats.eval_set import Invocation
from turns.formats.shapes import fields, plain, shaped
from turns.record.outcomes import Outcome
from turns.runner.endings import Refused

Json = dict[str, Any]
Words = Annotated[str, msgspec.Meta(min_length=1)]
Limit = Annotated[int, msgspec.Meta(ge=1, le=10**12)]

OURS = "turn_studio"
MAX_ID = 200
MAX_TURNS = 50


class BadEval(Refused):
    """A set, case or run that cannot be taken as it was given."""


class Expected(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    """A misspelt name is refused, since its check would otherwise never fail."""

    outcome: Outcome = Outcome.COMPLETED
    forbidden_tools: list[Words] = []
    required_text: list[Words] = []
    forbidden_text: list[Words] = []
    must_pause: list[Words] = []
    grounded: bool = True
    output_schema: Json | None = None
    max_steps: Limit | None = None
    max_tokens: Limit | None = None
    approve: bool | None = None  # the answer to each approval; with none, it is rejected
    reason: Annotated[str, msgspec.Meta(max_length=2000)] = ""
    write_results: Json = {}  # by tool, what the model is told in place of carrying it out


class _Ours(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    agent: str = ""
    made_from: list[str] = []  # root turns
    turns: list[Expected] = []


@dataclass(frozen=True, slots=True)
class Call:
    name: str
    args: Json = field(default_factory=dict)  # those that matter; the call may have more


@dataclass(slots=True)
class Question:
    """One turn of a case."""

    message: str
    calls: list[Call] = field(default_factory=list)
    expected: Expected = field(default_factory=Expected)
    reference: str = ""  # the answer that was recorded, which is not scored
    responses: Json = field(default_factory=dict)  # as ADK recorded them, by tool
    invocations: list[Json] = field(default_factory=list)  # its own, and those that confirm it


@dataclass(slots=True)
class Case:
    id: str
    questions: list[Question]
    agent: str = ""
    state: Json = field(default_factory=dict)
    made_from: list[str] = field(default_factory=list)
    document: Json = field(default_factory=dict)
    obstacle: str = ""  # why it cannot be run here


def read(document: Any) -> Case:
    members = fields(document)
    id = members.get("evalid")
    if not (isinstance(id, str) and 0 < len(id.strip()) <= len(id) <= MAX_ID and id.isprintable()):
        raise BadEval(f"a case needs an eval_id of 1 to {MAX_ID} printable characters")
    try:
        ours = msgspec.convert(members.get(plain(OURS), {}), _Ours, strict=False)
        state = msgspec.convert(fields(members.get("sessioninput")).get("state", {}), Json)
        case = Case(id, [], ours.agent, state, ours.made_from, document)
        if "conversationscenario" in members:
            case.obstacle = "its user is played by a model"
        else:
            _read_conversation(case, members.get("conversation"), ours.turns)
    except (msgspec.ValidationError, Unreadable) as error:
        cause = str(error).replace("`", "").replace("$.", "")
        raise BadEval(f"in case {id!r}: {cause}") from None
    return case


def written(case: Case) -> Json:
    ours = _Ours(case.agent, case.made_from, [each.expected for each in case.questions])
    conversation = [each for question in case.questions for each in _invocations(question)]
    document = _with(case.document, eval_id=case.id, conversation=conversation)
    session = fields(document).get("sessioninput")
    if case.state != fields(session).get("state", {}):
        session = _with(session or {"app_name": "evals", "user_id": "user"}, state=case.state)
        document = _with(document, session_input=session)
    return _with(document, **{OURS: msgspec.json.decode(msgspec.json.encode(ours))})


def _read_conversation(case: Case, conversation: Any, expected: Sequence[Expected]) -> None:
    if not (isinstance(conversation, list) and 0 < len(conversation) <= MAX_TURNS):
        raise Unreadable(f"a conversation is a list of 1 to {MAX_TURNS} turns")
    for raw in conversation:
        invocation = shaped(raw, Invocation)
        parts = invocation.user_content.parts
        if (confirmed := _confirmed(parts)) is not None and case.questions:
            question = case.questions[-1]
            if question.expected.approve is None:
                question.expected.approve = confirmed
        else:
            case.questions.append(question := Question(_text(parts)))
            if len(case.questions) <= len(expected):
                question.expected = _checked(expected[len(case.questions) - 1])
            if any(part != Part(part.text) for part in parts):
                case.obstacle = "a message holds more than text"
            elif not question.message.strip():
                raise Unreadable(f"message {len(case.questions)} is empty")
        _take(question, invocation, raw)
    if len(expected) > len(case.questions):
        raise Unreadable(f"{OURS}.turns is longer than the conversation")


def _take(question: Question, invocation: Invocation, raw: Json) -> None:
    data = invocation.intermediate_data
    parts = [part for event in data.invocation_events for part in event.content.parts]
    for call in (*data.tool_uses, *filter(None, (part.function_call for part in parts))):
        if not (call.name and isinstance(call.args or {}, dict)):
            raise Unreadable("an expected call needs a name, and its args are an object")
        if call.name not in PAUSES:
            question.calls.append(Call(call.name, call.args or {}))
    answers = (*data.tool_responses, *filter(None, (part.function_response for part in parts)))
    question.responses |= {each.name: each.response for each in answers}
    question.reference = _text(invocation.final_response.parts) if invocation.final_response else ""
    question.invocations.append(raw)


def _checked(expected: Expected) -> Expected:
    if not expected.outcome.settled:
        raise Unreadable(f"no sample ends as {expected.outcome}; for an approval, use must_pause")
    if expected.output_schema is not None:
        try:
            jsonschema.Draft202012Validator.check_schema(expected.output_schema)
        except jsonschema.SchemaError as error:
            raise Unreadable(f"the output schema is no JSON Schema: {error.message:.200}") from None
    return expected


def _confirmed(parts: Sequence[Part]) -> bool | None:
    """ADK records a person's approval as an invocation of its own."""
    for answer in (part.function_response for part in parts):
        if answer and answer.name == CONFIRMATION:
            given = fields(answer.response)
            if isinstance(wrapped := given.get("response"), str):  # as `adk web` sends it
                return '"confirmed":true' in wrapped.replace(" ", "")
            return given.get("confirmed") is True
    return None


def _text(parts: Sequence[Part]) -> str:
    return "\n".join(part.text for part in parts if part.text and not part.thought)


def _invocations(question: Question) -> Iterator[Json]:
    was = Question("")
    for raw in question.invocations:
        _take(was, shaped(raw, Invocation), raw)
    first, *others = question.invocations or [{}]
    if not first or _text(shaped(first, Invocation).user_content.parts) != question.message:
        first = _with(first, user_content=_content("user", question.message))
    if question.reference and not question.invocations:
        first = _with(first, final_response=_content("model", question.reference))
    if was.calls != question.calls:
        uses = [{"name": call.name, "args": call.args} for call in question.calls]
        answers = [{"name": name, "response": value} for name, value in was.responses.items()]
        first = _with(first, intermediate_data={"tool_uses": uses, "tool_responses": answers})
        others = [_with(each, intermediate_data=None) for each in others]
    yield from (first, *others)


def _content(role: str, text: str) -> Json:
    return {"role": role, "parts": [{"text": text}]}


def _with(document: Json, **members: Any) -> Json:
    """Sets members under the spelling that the document has for them."""
    spelling = {plain(name): name for name in document}
    return document | {spelling.get(plain(name), name): value for name, value in members.items()}
