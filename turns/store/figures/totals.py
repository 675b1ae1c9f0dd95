"""Keeps each project's counts in step with its rows. Change them inside `seals.writing`."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from turns.models import ModelStep, Thread, ToolCall, Total, Turn
from turns.store import seals
from turns.store.sql import bulk, fetch
from turns.store.sql.snapshot import snapshot


class Counts(NamedTuple):
    threads: int = 0
    turns: int = 0
    steps: int = 0
    tool_calls: int = 0


_ADD = (
    f"INSERT INTO turns_total (project_id, {', '.join(Counts._fields)}) VALUES (%s, %s, %s, %s, %s)"
    " ON CONFLICT (project_id) DO UPDATE SET "
    + ", ".join(f"{name} = turns_total.{name} + excluded.{name}" for name in Counts._fields)
)


def of_project(project_id: int) -> Counts:
    found = fetch.rows(Total, " ".join(Counts._fields), project=project_id)
    return Counts(*found[0]) if found else Counts()


def add(project_id: int, change: Counts) -> None:
    if any(change):
        bulk.run(_ADD, [(project_id, *change)])


def threads_gained(
    root_ids: Collection[str], before: Iterable[str | None], after: Iterable[str | None]
) -> int:
    """When these root turns leave some threads for others. A thread lasts while it has a turn."""
    old, new = set(before) - {None}, set(after) - {None}
    if old == new:
        return 0
    asked, threads = fetch.among("turns_thread.id", old ^ new)
    moving, roots = fetch.among("turns_turn.id", root_ids)
    rows = fetch.by_sql(
        f"SELECT id FROM turns_thread WHERE {asked} AND (SELECT 1 FROM turns_turn"
        f" WHERE thread_id = turns_thread.id AND NOT {moving} LIMIT 1) IS NOT NULL",
        [threads, roots],
    )
    shared = {id for (id,) in rows}
    return len(new - shared) - len(old - shared)


def fault(project_id: int) -> str | None:
    with snapshot():
        pairs = zip(Counts._fields, of_project(project_id), _counted(project_id), strict=True)
    wrong = next((name for name, held, true in pairs if held != true), None)
    return wrong and f"the project's count of {wrong.replace('_', ' ')} has been changed"


def recount(project_id: int) -> None:
    """Writers wait only if a count is wrong."""
    if fault(project_id):
        with seals.writing(project_id):
            Total.objects.filter(project=project_id).delete()
            add(project_id, _counted(project_id))


def _counted(project_id: int) -> Counts:
    turns = Turn.objects.filter(project=project_id).exclude(is_root=False, position=0)
    threads, steps, calls = (
        model._base_manager.filter(project=project_id).count()
        for model in (Thread, ModelStep, ToolCall)
    )
    return Counts(threads, turns.count(), steps, calls)
