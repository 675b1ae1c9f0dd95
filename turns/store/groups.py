"""Translate between the ids of entry groups and those of their root turns.

A group with one root turn shares its id with it, and has no `Turn.group_id`.
"""

from collections.abc import Collection
from typing import NamedTuple

from turns.models import RootAlias, Turn
from turns.store import aliases
from turns.store.sql import fetch


class ResolvedId(NamedTuple):
    group_id: str
    root_id: str


def resolve_ids(project_id: int, ids: Collection[str]) -> dict[str, ResolvedId]:
    """Resolve current, former and erased root turn ids. Unknown ids are omitted."""
    targets = aliases.of_ids(project_id, ids).values_list("turn", "target")
    rows = fetch.rows(RootAlias, "id group_id root", project=project_id, id__among=ids)
    return {id: ResolvedId(target, target) for id, target in targets} | {
        id: ResolvedId(group_id, root_id) for id, group_id, root_id in rows
    }


def get_group_id(root: Turn) -> str:
    return root.group_id or root.id


def get_group_ids(root_ids: Collection[str]) -> dict[str, str]:
    """Return the group id of each of `root_ids`. An id without a row maps to itself."""
    rows = fetch.rows(Turn, "id group_id", id__among=root_ids) if root_ids else []
    return {id: id for id in root_ids} | {id: group_id for id, group_id in rows if group_id}


def expand_to_groups(root_ids: Collection[str]) -> set[str]:
    """Return `root_ids` and the ids of all other root turns in their groups."""
    rows = fetch.rows(Turn, "group_id", id__among=root_ids) if root_ids else []
    group_ids = {group_id for (group_id,) in rows if group_id}
    members = fetch.rows(Turn, "id", group_id__among=group_ids) if group_ids else []
    return {*root_ids, *(id for (id,) in members)}


def list_issued_ids(project_id: int, group_ids: Collection[str]) -> dict[str, str]:
    """Return the group id of each root turn id that `group_ids` have or had while partitioned."""
    rows = fetch.rows(RootAlias, "id group_id", project=project_id, group_id__among=group_ids)
    return dict(rows) | dict(fetch.rows(Turn, "id group_id", group_id__among=group_ids))


def find_root_ids(project_id: int, kinds: Collection[str], source_ids: Collection[str]) -> set[str]:
    """Return the root turns that `source_ids` name. `kinds` are alias key prefixes, like "trace".

    In a partitioned group these are the root turns that carry one of the ids, or else all.
    """
    keys = (f"{kind} {id}" for kind in kinds for id in source_ids)
    if not (group_ids := aliases.named_by(project_id, keys)):
        return set()
    members: dict[str, list[str]] = {}
    matches: dict[str, list[str]] = {}
    columns = "id group_id memory trace invocation task"
    searched_ids = set(source_ids)
    for id, group_id, state, *stamps in fetch.rows(Turn, columns, group_id__among=group_ids):
        members.setdefault(group_id, []).append(id)
        if not searched_ids.isdisjoint([*stamps, *state.invocations]):
            matches.setdefault(group_id, []).append(id)
    return {id for key in group_ids for id in matches.get(key) or members.get(key) or [key]}
