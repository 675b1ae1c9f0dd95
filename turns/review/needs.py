"""The calls of a fork that wait for a person to give their result, or a value that was masked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from turns.jobs import ledger, queue
from turns.jobs.forks.edits import checked
from turns.jobs.vault import unlocked
from turns.models import Job
from turns.review import waiting
from turns.runner import forking
from turns.runner.agents import App
from turns.runner.chain import Clock
from turns.runner.endings import Refused
from turns.runner.scribe import Scribe
from turns.runner.transcript import ToolMessage
from turns.runner.work import Call, Fork, Need, Work


@dataclass(frozen=True)
class Needed:
    call: str
    agent: str
    tool: str
    arguments: Any
    needs: Need
    masks: list[str]  # in the arguments, in order; empty unless it needs values


def of_turn(project_id: int, turn_id: str) -> list[Needed]:
    return [
        each for _, work in waiting.works(project_id, turn_id) for each in _in(project_id, work)
    ]


def of_project(project_id: int) -> list[tuple[str, Needed]]:
    """Each with its fork's id, the oldest first."""
    return [(id, each) for id, work in waiting.works(project_id) for each in _in(project_id, work)]


def _in(project_id: int, work: Work) -> list[Needed]:
    return [
        Needed(
            call.ref,
            run.agent,
            call.request.name,
            waiting.as_recorded(project_id, call.request.arguments),
            call.needs,
            forking.masks_in(call.request.arguments, work.fork) * (call.needs is Need.VALUES),
        )
        for run, call in work.root.in_need()
        if work.fork and call.needs
    ]


def supply_result(
    app: App, project_id: int, turn_id: str, ref: str, by: str, value: Any, failed: bool
) -> None:
    """The model gets the value as the call's result, and no tool runs."""
    value = checked(value, "the result", app.input_chars)

    def give(call: Call, fork: Fork) -> Need:
        call.supplied = ToolMessage(call.request.id, call.request.name, value, failed)
        call.supplier = by
        return Need.RESULT

    _supply(app, project_id, turn_id, ref, by, give)


def supply_values(
    app: App, project_id: int, turn_id: str, ref: str, by: str, values: Sequence[str]
) -> None:
    """The call goes on with the values in the places of its masks."""
    values = checked(list(values), "the list of values", app.input_chars)

    def give(call: Call, fork: Fork) -> Need:
        if call.needs is not Need.VALUES:
            raise Refused("that call needs a result, since its tool is not registered here")
        count = len(forking.masks_in(call.request.arguments, fork))
        if len(values) != count or not all(values):
            raise Refused(f"give one value for each mask in the call's arguments, {count} in all")
        forking.unmask(call, fork, values)
        return Need.VALUES

    _supply(app, project_id, turn_id, ref, by, give)


def _supply(
    app: App, project_id: int, turn_id: str, ref: str, by: str, give: Callable[[Call, Fork], Need]
) -> None:
    """The turn goes on once nothing in it waits for a person."""
    with ledger.unsettled(project_id, turn_id) as job:
        scribe = Scribe(work := unlocked(job.work, Work), app.policies, Clock())
        held = {call.ref: (run, call) for run, call in work.root.in_need()}
        if job.status != Job.Status.WAITING or ref not in held or not work.fork:
            raise Refused("that call is not waiting for anything; somebody may have just given it")
        run, call = held.pop(ref)
        scribe.supplied(run, call, by, give(call, work.fork))
        ledger.store(job, scribe.take(), by)
        if not (held or any(work.root.pending())):
            queue.release(row := Job.objects.filter(id=job.id))
            queue.announce(row)
