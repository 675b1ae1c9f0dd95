"""Finds values that their column cannot hold: JSON of another shape and, on SQLite, any type.

It reads whole tables, so it is only asked once something has failed that such a value explains.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from django.db import OperationalError, connection
from django.db.models import Field, Model

from turns.models.fields import StructField

# A column's type and bytes, which can be read whatever it holds.
_RAW = {
    "sqlite": ('typeof("{0}")', 'CAST("{0}" AS BLOB)'),
    "postgresql": ("'text'", "convert_to(\"{0}\", 'UTF8')"),
    "bytea": ("'blob'", '"{0}"'),
}


@dataclass(frozen=True, slots=True)
class Value:
    field: Field[Any, Any]
    type: str
    data: bytes

    def __str__(self) -> str:
        shown = self.data[:40].decode(errors="replace")
        place = f"{self.field.model._meta.db_table}.{self.field.column}"
        return f"{place} has been changed to {shown!r}, which cannot be read"


def may_explain(error: Exception) -> bool:
    """SQLite reports text that is no UTF-8 as it does a busy database."""
    if isinstance(error, OperationalError):
        return str(error).startswith("Could not decode")
    return isinstance(error, TypeError | ValueError | AttributeError)


def find(models: Iterable[type[Model]], project_id: int | None) -> Iterator[Value]:
    """In one project's rows, or in all."""
    for model in models:
        owner = "project_id" if hasattr(model, "project_id") else "id"
        among = "" if project_id is None else f" AND {owner} = {project_id:d}"
        for field in model._meta.concrete_fields:
            if connection.vendor == "sqlite" or isinstance(field, StructField):
                yield from _in_column(field, among)


def remove(models: Iterable[type[Model]], project_id: int) -> bool:
    """Deletes the rows that hold such values. False if there are none."""
    found = set(find(models, project_id))
    with connection.cursor() as cursor:
        for value in found:
            type, data = _raw(value.field)
            cursor.execute(
                f"DELETE FROM {value.field.model._meta.db_table}"
                f" WHERE project_id = %s AND {type} = %s AND {data} = %s",
                [project_id, value.type, value.data],
            )
    return bool(found)


def _in_column(field: Field[Any, Any], among: str) -> Iterator[Value]:
    with connection.chunked_cursor() as cursor:
        cursor.execute(
            f"SELECT {', '.join(_raw(field))} FROM {field.model._meta.db_table}"
            f' WHERE "{field.column}" IS NOT NULL{among}'
        )
        values = (Value(field, type, bytes(data)) for type, data in cursor)
        found = [value for value in values if not _fits(value)]
    return iter(found)


def _raw(field: Field[Any, Any]) -> list[str]:
    kind = "bytea" if field.db_type(connection) == "bytea" else connection.vendor
    return [each.format(field.column) for each in _RAW[kind]]


def _fits(value: Value) -> bool:
    declared = (value.field.db_type(connection) or "").lower()
    if "int" in declared or declared == "bool":
        return value.type == "integer"
    is_binary = declared in ("blob", "bytea")
    try:
        stored = value.data if is_binary else value.data.decode()
        if isinstance(value.field, StructField):
            value.field.from_db_value(stored)
    except ValueError:  # which msgspec's errors are, too
        return False
    return value.type == ("blob" if is_binary else "text")
