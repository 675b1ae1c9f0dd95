"""The tool calls of one root turn: which are open, and what people were asked about them."""

from collections.abc import Collection

import msgspec

from turns.record import events as ev
from turns.record.outcomes import CallStatus
from turns.record.turns import ToolCall, Turn

IN_VIEW = 500  # calls of one step, or under one ref, that an event is compared with: the newest


class Question(msgspec.Struct, omit_defaults=True):
    """An approval that nobody has answered."""

    turn: str
    about: str
    call: int | None = None


class Calls(msgspec.Struct, omit_defaults=True):
    by_position: dict[int, ToolCall] = {}
    open: dict[str, list[int]] = {}  # by ref, those that a later event may still change
    questions: dict[str, Question] = {}
    decisions: dict[str, bool | None] = {}  # those on record before their question

    def all_open(self) -> list[ToolCall]:
        return [self.by_position[at] for positions in self.open.values() for at in positions]

    def of_last_step(self, turn: Turn) -> list[ToolCall]:
        return [self.by_position[at] for at in turn.step_calls]

    def unanswered(self, turn: Turn) -> list[ToolCall]:
        return [call for call in self.of_last_step(turn) if call.status is CallStatus.PENDING]

    def find(self, ref: str | None) -> ToolCall | None:
        """The call that a result would answer. Refs can repeat, so it is the newest step's."""
        calls = [call for call in self._under(ref or "") if not call.stray]
        if len(calls) > 1:
            step = calls[-1].turn, calls[-1].step
            calls = [call for call in calls if (call.turn, call.step) == step]
        return min(calls, key=lambda call: call.result is not None, default=None)

    def add(self, turn: Turn, event: ev.Call | ev.Result, position: int) -> ToolCall:
        turn.calls += 1
        turn.pending_calls += 1
        turn.step_calls.append(position)
        del turn.step_calls[:-IN_VIEW]
        call = ToolCall(position, turn.key, turn.steps, event.ref, event.name)
        self.by_position[position] = call
        self._open(call, call.ref)
        return call

    def asked(self, turn: Turn, event: ev.Call) -> ToolCall | None:
        """The call, if a skewed clock or another source has shown it before it was asked for."""
        if event.source is ev.Source.TRACE:
            for call in self.list_unrequested(turn, (event.ref,)):
                call.is_unrequested = False
                return call
        for call in self._under(event.ref):
            if call.turn == turn.key and call.stray:
                call.stray, call.step = False, turn.steps
                self.close(call)
                return call
            if call.turn == turn.key and call.run_as == event.ref and call.step == turn.steps:
                return call
        return None

    def running(self, turn: Turn, event: ev.Call) -> ToolCall | None:
        """The call that a tool has begun to carry out.

        Some conventions give a tool's span no id, or another than the model's messages do.
        """
        if len(turn.step_calls) == IN_VIEW:  # the call may have left the view
            for call in self._under(event.ref):
                if (call.turn, call.step) == (turn.key, turn.steps):
                    return call
        calls = self.of_last_step(turn)
        waiting = [c for c in calls if c.run_as is None and c.status is CallStatus.PENDING]
        named = [call for call in waiting if call.name == event.name]
        # A dispatcher's span has its own name, and the tool's in that name or in its arguments.
        label = f"{event.name} {event.arguments.text if event.arguments else ''}"
        named = named or [call for call in waiting if call.name and call.name in label]
        matches = (
            *(call for call in calls if event.ref in (call.ref, call.run_as)),
            *(call for call in named if call.arguments == event.arguments),
            *named,
        )
        return matches[0] if matches else None

    def list_unrequested(self, turn: Turn, refs: Collection[str]) -> list[ToolCall]:
        """Return the last step's calls that ran under `refs` before any reply asked for them."""
        calls = self.of_last_step(turn) if refs else ()
        return [call for call in calls if call.is_unrequested and call.ref in refs]

    def apply_fed_result(self, turn: Turn, event: ev.Result) -> None:
        """Let `event` stand in for a result that is not on record, or whose value is not."""
        if not (call := self._find_fed(turn, event)):
            return
        if call.status is CallStatus.PENDING:
            call.guarded |= event.refused
            self.end(turn, call, status_of(call, event), None)
            self.close(call)
            call.started = call.started if call.run_as else None
        elif event.error and call.status is CallStatus.OK and (call.is_fed or not call.result):
            self.end(turn, call, CallStatus.ERROR, call.ended)
        call.result, call.is_fed = call.result or event.value, True

    def _find_fed(self, turn: Turn, event: ev.Result) -> ToolCall | None:
        """Return the call whose result a request holds. Without ids, names and order decide."""
        calls = self.of_last_step(turn)
        if call := next((call for call in calls if event.ref in (call.ref, call.run_as)), None):
            return call
        unfed = (call for call in calls if not call.is_fed and event.name in ("", call.name))
        return next((call for call in unfed if not event.ref or call.ref == call.name), None)

    def accept_as_answer(self, turn: Turn) -> None:
        """Complete the last step's only call if no tool ran it: it was a structured answer."""
        calls = self.of_last_step(turn)
        if len(calls) == 1 and calls[0].status is CallStatus.PENDING:
            call = calls[0]
            if not (call.run_as or call.guarded or call.child):
                self.end(turn, call, CallStatus.OK, None)
                self.close(call)
                call.started = None

    def start(self, call: ToolCall, event: ev.Call) -> None:
        call.started, call.run_as = event.time, event.ref
        call.arguments = call.arguments or event.arguments
        self._open(call, event.ref)

    def add_alias(self, call: ToolCall, ref: str | None) -> None:
        """Let `find` return `call` for `ref`, also after its result."""
        if ref:
            self._open(call, ref)

    def end(self, turn: Turn, call: ToolCall, status: CallStatus, time: int | None) -> None:
        turn.failed_calls += (status is CallStatus.ERROR) - (call.status is CallStatus.ERROR)
        rejected = CallStatus.REJECTED
        turn.rejected_calls += (status is rejected) - (call.status is rejected)
        turn.pending_calls -= call.status is CallStatus.PENDING
        call.status, call.ended = status, time
        self._drop_questions(call)

    def close(self, call: ToolCall) -> None:
        for ref in {call.ref, call.run_as or call.ref}:
            if positions := [at for at in self.open.pop(ref, ()) if at != call.position]:
                self.open[ref] = positions

    def hold(self, call: ToolCall, id: str) -> None:
        """Notes that a call waits for a person, under the id that their reply will carry."""
        call.guarded = True
        if call.approved is None:
            self.questions[id] = Question(call.turn, call.name, call.position)

    def decide(self, turn: Turn, id: str, approved: bool | None, time: int | None) -> None:
        if (at := self.questions.pop(id).call) is not None:
            call = self.by_position[at]
            call.approved, call.started = approved, time
            self._drop_questions(call)
            if approved is False:
                self.end(turn, call, CallStatus.REJECTED, time)

    def _under(self, ref: str) -> list[ToolCall]:
        return [self.by_position[at] for at in self.open.get(ref, ())[-IN_VIEW:]]

    def _open(self, call: ToolCall, ref: str) -> None:
        if call.position not in (positions := self.open.setdefault(ref, [])):
            positions.append(call.position)

    def _drop_questions(self, call: ToolCall) -> None:
        if self.questions:
            self.questions = {id: q for id, q in self.questions.items() if q.call != call.position}


def status_of(call: ToolCall, result: ev.Result) -> CallStatus:
    if call.approved is False or (result.refused and call.guarded and call.approved is None):
        return CallStatus.REJECTED
    return CallStatus.ERROR if result.failed or call.error else CallStatus.OK
