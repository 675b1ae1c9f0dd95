"""Maps sources' keys to the ids of root turns and threads, minting and merging ids as needed."""

import itertools
import secrets
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from django.db.models import QuerySet
from django.db.models.functions import Substr

from turns.formats.studio import turn_key
from turns.models import Alias
from turns.record.content import short_digest
from turns.record.identity import Key, Scope
from turns.store.sql import bulk, fetch

_minted = itertools.count()
ID_PREFIX = turn_key("").name
THREAD_PREFIX = "thread of "


def mint() -> str:
    """A new id. Ids sort by age, which keeps indexes compact and equal times in arrival order."""
    milliseconds = time.time_ns() // 10**6
    return f"{milliseconds:011x}{next(_minted) % 16**4:04x}{secrets.token_hex(3)[:5]}"


def stored_name(key: Key) -> str:
    plain = len(key.name) <= bulk.MAX_NAME and key.name.isprintable()
    kind = THREAD_PREFIX if key.name.startswith(THREAD_PREFIX) else ""
    return key.name if plain else kind + short_digest(key.name.encode(errors="replace"))


class Aliases:
    """The aliases for some keys. Use it inside the project's write lock."""

    def __init__(self, project_id: int, keys: Iterable[Key]) -> None:
        self.project_id = project_id
        self.scopes: dict[str, dict[str, Scope]] = defaultdict(dict)  # by key, then by target
        self.changed: set[tuple[str, str]] = set()
        self.merged: dict[str, str] = {}
        names = set(map(stored_name, keys))
        rows = fetch.rows(Alias, "key target scope", project=project_id, key__among=names)
        for name, target, scope in rows:
            self.scopes[name][target] = scope

    def join(self, keys: Sequence[Key]) -> str:
        """The id for what these keys name together. Where they name several, the oldest stays."""
        matches = [(key, self._match(key)) for key in keys]
        targets = sorted({self.current(target) for _, target in matches if target}) or [mint()]
        self.merged |= dict.fromkeys(targets[1:], targets[0])
        for key, target in matches:
            self.note(key, target or targets[0])
        return targets[0]

    def note(self, key: Key, target: str) -> None:
        """Lets a key name an id."""
        name = stored_name(key)
        known = self.scopes[name].get(target)
        scope = (known and known.joined(key.scope)) or key.scope
        if scope != known:
            self.scopes[name][target] = scope
            self.changed.add((name, target))

    def scope(self, key: Key, target: str) -> Scope:
        return self.scopes[stored_name(key)][target]

    def current(self, target: str) -> str:
        while target in self.merged:
            target = self.merged[target]
        return target

    def save(self) -> None:
        rows = [
            {"project_id": self.project_id, "key": k, "target": t, "scope": self.scopes[k][t]}
            for k, t in self.changed
        ]
        bulk.put(Alias, rows)
        bulk.run(
            'INSERT INTO turns_alias (project_id, "key", target, scope)'
            ' SELECT project_id, "key", %s, scope FROM turns_alias WHERE target = %s'
            " ON CONFLICT DO NOTHING",
            [(self.current(former), former) for former in self.merged],
        )
        bulk.run("DELETE FROM turns_alias WHERE target = %s", [(id,) for id in self.merged])

    def _match(self, key: Key) -> str | None:
        candidates = self.scopes[stored_name(key)].items()
        return min(
            (target for target, scope in candidates if scope.joined(key.scope)), default=None
        )


def ids_of(root_ids: Iterable[str]) -> dict[str, str]:
    """Every id that these root turns have had, with the one that each has now."""
    rows = Alias.objects.filter(target__among=root_ids, key__startswith=ID_PREFIX)
    return {key.removeprefix(ID_PREFIX): id for key, id in rows.values_list("key", "target")}


def of_ids(project_id: int, ids: Iterable[str]) -> QuerySet[Any]:
    """For each id that a root turn has had, an alias with it as `turn` and today's as `target`."""
    rows = Alias.objects.filter(project=project_id, key__among=[ID_PREFIX + id for id in ids])
    return rows.annotate(turn=Substr("key", len(ID_PREFIX) + 1))


def named_by(project_id: int, names: Iterable[str]) -> set[str]:
    """The ids that keys with these names lead to, in any scope."""
    stored = [stored_name(Key(name)) for name in names]
    rows = Alias.objects.filter(project=project_id, key__among=stored)
    return set(rows.values_list("target", flat=True))
