"""Holds a workflow to one incident, in code that no model can argue with."""

import re

from turns.examples.ops.data import INCIDENTS
from turns.record.outcomes import Outcome
from turns.runner.endings import Stop
from turns.runner.tools import Context, ToolError


def incidents_in(text: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"\bINC-\d{1,9}\b", text.upper())))


def pin_incident(request: str) -> dict[str, str]:
    named = incidents_in(request)
    if len(named) > 1:
        message = f"Triage takes one incident at a time, and the request names {len(named)}."
        raise Stop(Outcome.BLOCKED, "SEVERAL_INCIDENTS", message)
    if not named or named[0] not in INCIDENTS:
        message = f"The request names no known incident. Name one of {', '.join(INCIDENTS)}."
        raise Stop(Outcome.BLOCKED, "UNKNOWN_INCIDENT", message)
    return {"incident": named[0], "service": INCIDENTS[named[0]]["service"]}


def within_pin(context: Context, kind: str, name: str) -> bool:
    return bool(context.pinned.get(kind, name) == name)


def check_pin(context: Context, kind: str, name: str) -> None:
    if not within_pin(context, kind, name):
        raise ToolError(f"This turn is held to the {kind} {context.pinned[kind]}.")
