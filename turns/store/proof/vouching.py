"""Tells whether aliases follow from the entries.

Ids are minted, so aliases cannot be made again and compared. But each entry is sealed with the id
that its turn had, and that leaves them no freedom: a turn has exactly the keys of its entries, two
ids are one turn only through a key that they share, and no two turns could answer to one key.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

import msgspec
from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast

from turns.formats.studio import turn_key
from turns.models import Alias, Turn
from turns.record.identity import Scope
from turns.store import aliases
from turns.store.aliases import Aliases, stored_name
from turns.store.commits.arrivals import Arrival

Held = dict[str, dict[str, Scope | None]]  # by target, then by key. None cannot be read.


def turn_faults(
    project_id: int,
    current: Mapping[str, str],
    named: Mapping[int, str],
    arrivals: Sequence[Arrival],
) -> dict[str, str]:
    """What is wrong with each root turn's aliases. `named` has each entry's sealed id."""
    ids: dict[str, set[str]] = defaultdict(set)
    for id in named.values():
        ids[current[id]].add(id)
    told: dict[str, list[Arrival]] = defaultdict(list)
    for arrival in arrivals:
        told[current[named[arrival.entry]]].append(arrival)
    held = _held(Alias.objects.filter(target__among=current), project_id)
    rivals = _rivals(project_id, held)
    faults = {
        current[id]: f"an alias leads to {id}, which is no longer a turn's id"
        for id in held
        if current[id] != id
    }
    for root in sorted(ids):
        found = _faults(root, ids[root], told[root], named, held.get(root, {}))
        if fault := next(found, rivals.get(root)):
            faults[root] = f"turn {root}: {fault}"
    return faults


def drop_doubtful_threads(project_id: int, root_ids: Collection[str]) -> list[str]:
    """A thread has one alias. Deletes any that cannot be right, and says what was wrong."""
    roots = Turn.objects.filter(id__among=root_ids, thread__isnull=False)
    ids = set(roots.values_list("thread", flat=True))
    found = Alias.objects.filter(target__among=ids, key__startswith=aliases.THREAD_PREFIX)
    held = _held(found, project_id)
    faults = _rivals(project_id, held) | {
        id: "its aliases have been changed"
        for id, scopes in held.items()
        if len(scopes) > 1 or None in scopes.values()
    }
    if faults:
        found.filter(project=project_id, target__among=faults).delete()
    return [f"thread {id}: {fault}" for id, fault in faults.items()]


def start_over(project_id: int, ids: Collection[str], sealed_ids: Collection[str]) -> None:
    """Leaves these turns no aliases but the ids in their entries, each leading to itself."""
    keys = [turn_key(id) for id in sealed_ids]
    Alias.objects.filter(project=project_id, target__among=ids).delete()
    Alias.objects.filter(project=project_id, key__among=[key.name for key in keys]).delete()
    fresh = Aliases(project_id, ())
    for key, id in zip(keys, sealed_ids, strict=True):
        fresh.note(key, id)
    fresh.save()


def _faults(
    root: str,
    ids: set[str],
    arrivals: list[Arrival],
    named: Mapping[int, str],
    held: Mapping[str, Scope | None],
) -> Iterator[str]:
    scopes: dict[str, set[Scope]] = defaultdict(set)
    users: dict[str, set[str]] = defaultdict(set)
    for arrival in arrivals:
        for key in arrival.reading.keys:
            scopes[name := stored_name(key)].add(key.scope)
            users[name].add(named[arrival.entry])
    # An erased turn has only acts left, and keeps its ids so that these stay together.
    spare = {name for name in held if not arrivals and name.startswith(aliases.ID_PREFIX)}
    for name in sorted(held.keys() - scopes.keys() - spare):
        yield f"the alias {name!r} follows from no entry"
    for name, told in scopes.items():
        if name not in held:
            yield f"the alias {name!r} is missing"
        elif not _is_made_of(held[name], told):
            yield f"the alias {name!r} has been changed"
    if arrivals and (root != min(ids) or ids != _reached(root, list(users.values()))):
        yield f"no entry shows that {' and '.join(sorted(ids | {root}))} are one turn"


def _is_made_of(scope: Scope | None, told: set[Scope]) -> bool:
    return scope is not None and all(
        getattr(scope, part) in {getattr(each, part) for each in told}
        for part in Scope.__struct_fields__
    )


def _reached(start: str, groups: list[set[str]]) -> set[str]:
    reached, count = {start}, 0
    while len(reached) > count:
        count = len(reached)
        reached.update(*(group for group in groups if not reached.isdisjoint(group)))
    return reached


def _rivals(project_id: int, held: Held) -> dict[str, str]:
    names = {name for scopes in held.values() for name in scopes}
    by_key = defaultdict(list)
    sharing = _held(Alias.objects.filter(project=project_id, key__among=names), project_id)
    for target, scopes in sharing.items():
        for name, scope in scopes.items():
            by_key[name].append((target, scope))
    return {
        target: f"its alias {name!r} also leads to {other}"
        for target, scopes in held.items()
        for name, scope in scopes.items()
        for other, others in by_key[name]
        if other != target and scope and others and scope.joined(others)
    }


def _held(rows: QuerySet[Alias], project_id: int) -> Held:
    """The project is not left to the query, which SQLite would then answer by that alone."""
    held: Held = {}
    columns = rows.values_list("project", "target", "key", Cast("scope", TextField()))
    for project, target, name, text in columns:
        if project == project_id:
            try:
                scope = msgspec.json.decode(text, type=Scope)
            except msgspec.DecodeError:
                scope = None
            held.setdefault(target, {})[name] = scope
    return held
