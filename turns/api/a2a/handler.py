"""A2A's methods. Nothing is held here: each reads or changes the store."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass
from typing import Any, NoReturn

from a2a import types
from a2a.server.context import ServerCallContext
from a2a.server.events import Event
from a2a.server.request_handlers.request_handler import RequestHandler, validate_request_params
from a2a.utils import errors
from a2a.utils import task as rules
from channels.db import database_sync_to_async
from django.db.models import Q

from studio import outages
from turns.api.a2a import incoming
from turns.api.a2a.outgoing import STATES, task_of
from turns.api.a2a.tasks import NoSuchTask, Tasks
from turns.live import watcher
from turns.record.outcomes import Outcome
from turns.review.approvals import NotAllowed
from turns.runner.endings import Misconfigured, Refused
from turns.store.sql import bulk
from turns.store.sql.snapshot import snapshot

PAGE_SIZE = 50
LOOK_EVERY_S = 1  # with no word of a commit; so long can a revoked token's stream go on
PAUSE_S = 0.02  # between two looks, however busy the project is

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Look:
    task: types.Task
    outcome: Outcome
    position: int  # of the turn's last event


class Handler(RequestHandler):
    def __init__(self, tasks: Tasks) -> None:
        self.tasks = tasks
        self.is_reached = False  # by the call, past all that the SDK does with it first

    @validate_request_params
    async def on_message_send(
        self, params: types.SendMessageRequest, context: ServerCallContext
    ) -> types.Task:
        blocks = not params.configuration.return_immediately
        id = await self._stored(self._take, params, blocks)
        if blocks:
            async with aclosing(self._changes(id, None)) as changes:
                async for look in changes:
                    if _rests(look):
                        break
        return rules.apply_history_length(await self._stored(self._task, id), params.configuration)

    @validate_request_params
    async def on_message_send_stream(
        self, params: types.SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        first = await self._stored(self._look, await self._stored(self._take, params), 0)
        yield rules.apply_history_length(first.task, params.configuration)
        if _rests(first):
            yield _status(first.task, first.task.status)
            return
        async for update in self._updates(first):
            yield update

    @validate_request_params
    async def on_subscribe_to_task(
        self, params: types.SubscribeToTaskRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        """A task that waits is followed too, since a person may decide it in the studio."""
        first = await self._stored(self._look, params.id, 0)
        if first.outcome.settled:
            raise errors.UnsupportedOperationError("this task has ended; get it instead")
        yield first.task
        async for update in self._updates(first):
            yield update

    @validate_request_params
    async def on_get_task(
        self, params: types.GetTaskRequest, context: ServerCallContext
    ) -> types.Task:
        rules.validate_history_length(params)
        return rules.apply_history_length(await self._stored(self._task, params.id), params)

    @validate_request_params
    async def on_list_tasks(
        self, params: types.ListTasksRequest, context: ServerCallContext
    ) -> types.ListTasksResponse:
        return await self._stored(self._page, params)

    @validate_request_params
    async def on_cancel_task(
        self, params: types.CancelTaskRequest, context: ServerCallContext
    ) -> types.Task:
        return await self._stored(self._cancel, params.id)

    async def _no_push(self, params: Any, context: ServerCallContext) -> NoReturn:
        raise errors.PushNotificationNotSupportedError

    on_create_task_push_notification_config = on_get_task_push_notification_config = _no_push
    on_list_task_push_notification_configs = on_delete_task_push_notification_config = _no_push

    async def on_get_extended_agent_card(self, params: Any, context: ServerCallContext) -> NoReturn:
        raise errors.UnsupportedOperationError("this agent has only the one card")

    async def _stored[T](self, work: Callable[..., T], *arguments: Any) -> T:
        """Does something with the store. What it raises becomes one of A2A's errors."""
        self.is_reached = True
        try:
            return await database_sync_to_async(work)(*arguments)
        except errors.A2AError:
            raise
        except NoSuchTask:
            raise errors.TaskNotFoundError from None
        except NotAllowed as refusal:
            raise errors.UnsupportedOperationError(str(refusal)) from None
        except Refused as refusal:
            raise errors.InvalidParamsError(str(refusal)) from None
        except Misconfigured as error:
            raise errors.InternalError(str(error)) from None
        except Exception as error:
            if cause := outages.noted(error):
                raise errors.InternalError(cause) from None
            logger.exception("An A2A call raised")
            raise errors.InternalError("the studio failed; see its log") from None

    async def _updates(self, first: _Look) -> AsyncGenerator[Event]:
        """What happens to a task from a first look until it next rests."""
        working = types.TaskState.TASK_STATE_WORKING
        async with aclosing(self._changes(first.task.id, first.position)) as changes:
            async for look in changes:
                task = look.task
                for message in task.history:
                    status = types.TaskStatus(state=working, message=message)
                    status.timestamp.CopyFrom(task.status.timestamp)
                    yield _status(task, status)
                for artifact in task.artifacts:
                    yield types.TaskArtifactUpdateEvent(
                        task_id=task.id,
                        context_id=task.context_id,
                        artifact=artifact,
                        last_chunk=True,
                    )
                if _rests(look):
                    yield _status(task, task.status)
                    return

    async def _changes(self, id: str, after: int | None) -> AsyncGenerator[_Look]:
        """The task each time that it has grown, with what is new. With None, only its status."""
        woken, head = asyncio.Event(), 0

        def hear(hint: watcher.Hint) -> None:
            nonlocal head
            if hint["type"] == "sealed" and hint["seal"] > head:
                head = hint["seal"]
                woken.set()

        watcher.start()
        (listeners := watcher.listeners[self.tasks.token.project_id]).add(hear)
        try:
            seen = after or 0
            while True:
                woken.clear()
                if await self._stored(self._has_grown, id, seen):
                    yield (look := await self._stored(self._look, id, after and seen))
                    seen = look.position
                await asyncio.sleep(PAUSE_S)
                with suppress(TimeoutError):
                    await asyncio.wait_for(woken.wait(), LOOK_EVERY_S)
        finally:
            listeners.discard(hear)

    def _has_grown(self, id: str, position: int) -> bool:
        if not self.tasks.is_still_admitted():
            raise errors.InvalidRequestError("this token is no longer valid")
        return bool(self.tasks.find(id).turn.events > position)

    def _look(self, id: str, after: int | None) -> _Look:
        with snapshot():
            served = self.tasks.find(id)
            return _Look(task_of(served, after), served.turn.record.outcome, served.turn.events)

    def _task(self, id: str) -> types.Task:
        return self._look(id, 0).task

    def _take(self, params: types.SendMessageRequest, blocks: bool = False) -> str:
        """Returns the id of the task that the message starts or answers."""
        message = params.message
        rules.validate_history_length(params.configuration)
        if params.configuration.HasField("task_push_notification_config"):
            raise errors.PushNotificationNotSupportedError
        if not message.task_id:
            request = incoming.request_in(message)
            return self.tasks.start(message.message_id, message.context_id, request, blocks)
        served = self.tasks.find(message.task_id)
        if message.context_id not in ("", served.context):
            raise errors.InvalidParamsError("that task belongs to another context")
        if decisions := incoming.decisions_in(message):
            self.tasks.decide(served, decisions)
        elif served.turn.outcome == Outcome.WAITING:
            raise errors.InvalidParamsError(f"this task waits for a decision: {incoming.FORM}")
        else:
            cause = "this task takes no more messages; send its contextId with no taskId"
            raise errors.UnsupportedOperationError(cause)
        return message.task_id

    def _cancel(self, id: str) -> types.Task:
        try:
            self.tasks.cancel(self.tasks.find(id))
        except Refused:
            raise errors.TaskNotCancelableError("this task has ended") from None
        return self._task(id)

    def _page(self, params: types.ListTasksRequest) -> types.ListTasksResponse:
        rules.validate_history_length(params)
        rules.validate_page_size(
            size := params.page_size if params.HasField("page_size") else PAGE_SIZE
        )
        outcomes = [outcome for outcome, state in STATES.items() if state == params.status]
        found = self.tasks.matching(params.context_id, outcomes if params.status else None)
        if params.HasField("status_timestamp_after"):
            since = params.status_timestamp_after.ToNanoseconds()
            found = found.filter(turn__updated__gte=min(max(since, 0), 2**63 - 1))
        with snapshot():
            page = types.ListTasksResponse(page_size=size, total_size=found.count())
            rows = list(found.filter(_after(params.page_token))[: size + 1])
            is_bare = params.HasField("history_length") and not params.history_length
            after = None if is_bare and not params.include_artifacts else 0
            tasks = (task_of(row, after) for row in rows[:size])
            page.tasks.extend(rules.apply_history_length(task, params) for task in tasks)
        if len(rows) > size:
            last = rules.ListTasksCursor(rows[size - 1].turn.updated, rows[size - 1].turn_id)
            page.next_page_token = rules.encode_list_tasks_cursor(last)
        return page


def _after(page_token: str) -> Q:
    if not page_token:
        return Q()
    last = rules.decode_list_tasks_cursor(page_token)
    if not (last and last.timestamp_ns and 0 < last.timestamp_ns < 2**63):
        raise errors.InvalidParamsError("that pageToken is not one that a list gave")
    tied = Q(turn__updated=last.timestamp_ns, turn__id__lt=bulk.column_text(last.task_id))
    return Q(turn__updated__lt=last.timestamp_ns) | tied


def _rests(look: _Look) -> bool:
    return look.outcome.settled or look.outcome is Outcome.WAITING


def _status(task: types.Task, status: types.TaskStatus) -> types.TaskStatusUpdateEvent:
    ids = {"task_id": task.id, "context_id": task.context_id}
    is_working = status.state == types.TaskState.TASK_STATE_WORKING
    metadata = status.message.metadata if is_working else task.metadata
    return types.TaskStatusUpdateEvent(**ids, status=status, metadata=metadata)
