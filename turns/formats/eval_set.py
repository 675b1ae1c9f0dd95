"""Reads the conversations that an ADK eval set has recorded."""

from collections.abc import Iterator
from typing import Any

import msgspec

from turns.formats import adk
from turns.formats.adk_shapes import Body, FunctionCall, FunctionResponse, Part
from turns.formats.entries import Draft, Reading, Refusal, Unreadable
from turns.formats.shapes import Shape, fields, nanoseconds, plain, shaped
from turns.formats.splitters import Splitter
from turns.record.content import short_digest
from turns.record.events import USER, Source
from turns.record.identity import Key, Stamps

FORMAT = "adk-eval-set"


class IntermediateData(Shape):
    invocation_events: list[adk.AdkEvent] = []
    # The older layout, which keeps no order between its three lists.
    intermediate_responses: list[tuple[str, list[Part]]] = []
    tool_uses: list[FunctionCall] = []
    tool_responses: list[FunctionResponse] = []


class Invocation(Shape):
    user_content: Body
    invocation_id: str = ""
    final_response: Body | None = None
    intermediate_data: IntermediateData = msgspec.field(default_factory=IntermediateData)
    creation_timestamp: float | None = None


class EvalEntry(Shape):
    invocation: Invocation
    number: int
    eval_set_id: str = ""
    eval_id: str = ""
    session_input: adk.Session = msgspec.field(default_factory=adk.Session)


class EvalSetSplitter(Splitter):
    def accepts(self, document: Any, members: dict[str, Any]) -> bool:
        return isinstance(members.get("evalcases"), list)

    def add(self, location: str, document: Any) -> Iterator[Draft | Refusal]:
        return split(location, document)


def split(place: str, document: dict[str, Any]) -> Iterator[Draft | Refusal]:
    members = fields(document)
    if not members["evalcases"]:
        raise Unreadable("the eval set has no cases")
    for index, case in enumerate(members["evalcases"]):
        where, conversation = f"{place}, eval_cases[{index}]", fields(case).get("conversation")
        if not conversation or not isinstance(conversation, list):
            yield Refusal(where, "the eval case holds no recorded conversation")
            continue
        head = {name: value for name, value in case.items() if plain(name) != "conversation"}
        head["eval_set_id"] = members.get("evalsetid")
        for number, invocation in enumerate(conversation):
            entry = {**head, "number": number, "invocation": invocation}
            yield Draft.of(FORMAT, f"{where}.conversation[{number}]", entry)


def read(document: Any) -> Reading:
    entry = shaped(document, EvalEntry)
    invocation, scope = entry.invocation, entry.session_input.scope
    case = f"{entry.eval_set_id}/{entry.eval_id}"
    # People edit eval cases and copy their ids, so a case joins neither a session nor another case.
    content = short_digest(msgspec.json.encode(invocation, order="sorted"))
    reading = Reading(
        [Key(f"eval case {case} {entry.number} {content}")],
        Stamps(scope.app, scope.user, invocation=invocation.invocation_id or None, file=case),
    )
    asked = nanoseconds(invocation.creation_timestamp)
    for order, event in enumerate(_events(invocation)):
        common = {"source": Source.EVAL_SET, "order": order, "time": None if order else asked}
        reading.events += adk.read_event(event, str(order), common, reading.texts)
    return reading


def _events(invocation: Invocation) -> list[adk.AdkEvent]:
    data = invocation.intermediate_data
    events = [adk.AdkEvent(author=USER, content=invocation.user_content), *data.invocation_events]
    events += [_said(parts) for _, parts in data.intermediate_responses]
    if data.tool_uses:
        events.append(_said([Part(function_call=call) for call in data.tool_uses]))
        events.append(_said([Part(function_response=answer) for answer in data.tool_responses]))
    if invocation.final_response:
        # ADK 2.x lists the last reply among the events too, with its usage and without its text.
        if events[-1].content.parts or not events[-1].usage_metadata:
            events.append(_said([]))
        events[-1].content = Body("model", invocation.final_response.parts)
    return events


def _said(parts: list[Part]) -> adk.AdkEvent:
    return adk.AdkEvent(content=Body("model", parts))
