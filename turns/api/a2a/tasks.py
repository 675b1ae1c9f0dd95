"""One token's tasks with one agent. A task is a root turn, and a context is a thread."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from django.db.models import Q, QuerySet
from django.utils.crypto import salted_hmac

from studio.accounts.access import Action, token_may
from studio.accounts.credentials import token_of
from studio.accounts.models import Token
from turns.jobs import control
from turns.models import Event, ServedTask
from turns.record import events as ev
from turns.record.outcomes import Outcome
from turns.review import approvals
from turns.runner.agents import App
from turns.runner.endings import Refused
from turns.store import seals
from turns.store.sql import bulk


class NoSuchTask(Exception):
    """It does not exist, or it is another caller's. The two must look alike."""


@dataclass(frozen=True)
class Decision:
    call: str
    approved: bool
    reason: str


@dataclass(frozen=True)
class Tasks:
    app: App
    agent: str
    token: Token
    authorization: str

    def is_still_admitted(self) -> bool:
        token = token_of(self.authorization)
        return token is not None and token_may(token, Action.RUN)

    def find(self, id: str) -> ServedTask:
        if not (task := self._own().filter(agent=self.agent, turn=bulk.column_text(id)).first()):
            raise NoSuchTask
        return task

    def matching(self, context: str, outcomes: Collection[Outcome] | None) -> QuerySet[ServedTask]:
        """The one that changed last comes first."""
        tasks = self._own().filter(agent=self.agent).order_by("-turn__updated", "-turn_id")
        tasks = tasks.filter(context=bulk.column_text(context)) if context else tasks
        return tasks if outcomes is None else tasks.filter(turn__outcome__in=outcomes)

    def start(self, message_id: str, context: str, text: str, blocks: bool) -> str:
        """A message that is sent again gives the task that it started the first time.

        A call that `blocks` would hang behind a task that waits, so it is refused.
        """
        for name, id in (("messageId", message_id), ("contextId", context)):
            if bulk.column_text(id) != id:
                raise Refused(f"a {name} has up to {bulk.MAX_NAME} characters, and no NUL")
        token, sent = self.token, json.dumps([self.token.id, self.agent, message_id, context, text])
        fingerprint = salted_hmac("turn-studio A2A message", sent, algorithm="sha256").hexdigest()
        with seals.writing(token.project_id):
            if repeated := self._own().filter(fingerprint=fingerprint).first():
                return str(repeated.turn_id)
            in_context = self._own().filter(context=context)
            if blocks and (held := in_context.filter(turn__outcome=Outcome.WAITING).first()):
                raise Refused(
                    f"task {held.turn_id} of this context waits for a decision;"
                    " answer it with its taskId, or cancel it"
                )
            earlier = in_context.first()
            thread = earlier.turn.thread_id if earlier else ""
            job = control.start(self.app, token.project, token.actor, self.agent, text, thread)
            task = ServedTask(turn_id=job.turn, token=token, agent=self.agent, message=message_id)
            task.context, task.fingerprint = context or task.turn.thread_id, fingerprint
            ServedTask.objects.filter(fingerprint=fingerprint).delete()  # its turn was erased
            task.save()
        return job.turn

    def decide(self, task: ServedTask, decisions: Sequence[Decision]) -> None:
        """Makes all of them or none. One that this caller has made before is passed over."""
        token = self.token
        with seals.writing(token.project_id):
            made = self.decided(task)
            for each in (each for each in decisions if (each.call, each.approved) not in made):
                call = token.project_id, task.turn_id, each.call
                verdict = token.actor, each.approved, each.reason
                approvals.decide(self.app, *call, *verdict, may_approve_own=token.approves_own)

    def decided(self, task: ServedTask) -> set[tuple[str, bool | None]]:
        rows = Event.objects.filter(root=task.turn_id, kind=ev.Decision.kind)
        events = (row.record for row in rows.filter(author=self.token.actor))
        return {(each.id, each.approved) for each in events if isinstance(each, ev.Decision)}

    def cancel(self, task: ServedTask) -> None:
        control.cancel(self.token.project_id, task.turn_id, self.token.actor)

    def _own(self) -> QuerySet[ServedTask]:
        own = Q(token=self.token, turn__project=self.token.project_id)
        return ServedTask.objects.filter(own).select_related("turn").defer("turn__memory")
