"""Reads rows on hot paths. Building such a query with the ORM takes longer than running it.

A condition is written as for `filter`: a field's name, alone or with `__gt` or `__among`.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import batched
from typing import Any

from django.db import connection
from django.db.models import Model

from turns.models.fields import StructField, among_sql, among_value

Conditions = Mapping[str, Any]

_GROUPS_AT_ONCE = 200  # SQLite limits the depth of an expression


def rows(model: type[Model], fields: str, **conditions: Any) -> list[Any]:
    """As tuples. `fields` has a space between each two names."""
    return rows_of_any(model, fields, [[conditions]])


def one[M: Model](model: type[M], **conditions: Any) -> M | None:
    """The first such row, of a table whose columns are numbers, text and booleans."""
    names = [field.attname for field in model._meta.concrete_fields]
    found = rows(model, " ".join(names), **conditions)
    return model.from_db(connection.alias, names, found[0]) if found else None


def count(model: type[Model], most: int, **conditions: Any) -> int:
    """It stops counting at `most`."""
    where = _where(vendor := connection.vendor, model, *conditions)
    some = f"SELECT 1 FROM {model._meta.db_table} WHERE {where} LIMIT %s"
    counted = by_sql(f"SELECT COUNT(*) FROM ({some}) AS few", [*_values(vendor, conditions), most])
    return int(counted[0][0])


def rows_of_any(
    model: type[Model], fields: str, groups: Sequence[Sequence[Conditions]]
) -> list[Any]:
    """The rows that meet any of these conditions. No row may meet those of two groups."""
    select, decoders = _select(model, fields)
    vendor, found = connection.vendor, []
    for batch in batched(groups, _GROUPS_AT_ONCE, strict=False):
        some = [each for group in batch for each in group]
        where = " OR ".join(_where(vendor, model, *each) for each in some)
        values = [value for each in some for value in _values(vendor, each)]
        found += by_sql(f"{select} WHERE {where}", values)
    if not (found and decoders):
        return found
    columns: list[Any] = list(zip(*found, strict=True))
    for index, decode in decoders.items():
        columns[index] = map(decode, columns[index])
    return list(zip(*columns, strict=True))


def by_sql(sql: str, values: Sequence[Any]) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(sql, values)
        return list(cursor.fetchall())


def among(column: str, values: Any) -> tuple[str, Any]:
    """The SQL and the one parameter of `__among`, for `by_sql`."""
    return among_sql(connection.vendor, column), among_value(connection.vendor, values)


def _values(vendor: str, conditions: Conditions) -> list[Any]:
    return [
        among_value(vendor, value) if name.endswith("__among") else value
        for name, value in conditions.items()
    ]


@cache
def _select(model: type[Model], names: str) -> tuple[str, dict[int, Callable[[Any], Any]]]:
    fields = [model._meta.get_field(name) for name in names.split()]
    columns = ", ".join(_column(model, name) for name in names.split())
    decoders: dict[int, Callable[[Any], Any]] = {
        index: field.from_db_value
        for index, field in enumerate(fields)
        if isinstance(field, StructField)
    }
    return f"SELECT {columns} FROM {model._meta.db_table}", decoders


@cache
def _where(vendor: str, model: type[Model], *conditions: str) -> str:
    parts = []
    for name, _, lookup in (condition.partition("__") for condition in conditions):
        column = _column(model, name)
        forms = {"": f"{column} = %s", "gt": f"{column} > %s", "among": among_sql(vendor, column)}
        parts.append(forms[lookup])
    return f"({' AND '.join(parts)})"


def _column(model: type[Model], name: str) -> str:
    field: Any = model._meta.get_field(name)
    return f'{model._meta.db_table}."{field.column}"'
