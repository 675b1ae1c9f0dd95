"""What the last term of a search could become, from the names that a project holds."""

from collections.abc import Sequence

from django.db import connection

from turns.diagnosis.findings import Kind
from turns.record.outcomes import Outcome
from turns.record.reviews import State
from turns.store.searching.terms import FIELDS, Term, unfinished

MOST = 12
NAMES_READ = 200

_FIXED: dict[str, Sequence[str]] = {
    "outcome": list(Outcome),
    "finding": list(Kind),
    "review": [*State, "queued"],
}
# SQLite takes a partial index only for a condition in the very form that Django gave the index.
_COLUMNS = {
    "agent": ("turns_turn", "agent", "true"),
    "user": ("turns_turn", "user", "is_root = %(yes)s AND is_sample = %(no)s"),
    "tool": ("turns_toolcall", "name", "true"),
    "model": ("turns_modelstep", "model", "true"),
    "label": ("turns_label", "name", "true"),
    "assignee": ("turns_review", "assignee", "true"),
}
# Hops through an index from each name to the next, however many rows share one.
_DISTINCT = """
WITH RECURSIVE names(found) AS (
    SELECT MIN("{1}") FROM {0} WHERE project_id = %(project)s AND {2} AND "{1}" >= %(first)s
    UNION ALL
    SELECT (SELECT MIN("{1}") FROM {0} WHERE project_id = %(project)s AND {2} AND "{1}" > found)
    FROM names WHERE found IS NOT NULL
) SELECT found FROM names WHERE found IS NOT NULL LIMIT %(most)s
"""


def completions(project_id: int, query: str) -> list[str]:
    """Whole queries, each with another ending."""
    before, (field, begun) = unfinished(query)
    endings = [] if field else [f"{each}:" for each in FIELDS if each.startswith(begun)]
    for each in [field] if field else (*_FIXED, *_COLUMNS) if len(begun) > 1 else ():
        endings += [str(Term(each, name)) for name in _names(project_id, each, begun)]
    return [before + ending for ending in endings[:MOST]]


def _names(project_id: int, field: str, begun: str) -> list[str]:
    names: list[str] = list(_FIXED.get(field, ()))
    if field in _COLUMNS:
        names = names_from(project_id, field, "")
        if len(names) == NAMES_READ:  # there are more, so look where those typed would be
            names = sorted({*names, *names_from(project_id, field, begun)})
    wanted = begun.casefold()
    holding = (name for name in sorted(names) if name and wanted in name.casefold())
    return sorted(holding, key=lambda name: not name.casefold().startswith(wanted))


def names_from(project_id: int, field: str, first: str) -> list[str]:
    """The names in use for a field, in order, up to a limit."""
    with connection.cursor() as cursor:
        asked: dict[str, int | str] = {"project": project_id, "first": first, "most": NAMES_READ}
        cursor.execute(_DISTINCT.format(*_COLUMNS[field]), asked | {"yes": True, "no": False})
        return [name for (name,) in cursor.fetchall()]
