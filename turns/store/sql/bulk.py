"""Writes any number of rows in one query, at a fraction of the cost of building model instances."""

from collections.abc import Sequence
from functools import cache
from itertools import chain
from operator import itemgetter
from typing import Any

from django.db import connection
from django.db.models import Model

from turns.models.fields import StructField
from turns.precedence import give_way

Row = dict[str, Any]

MAX_NAME = 200


def put(model: type[Model], rows: Sequence[Row]) -> None:
    """Inserts rows, keyed by column name, in place of any with the same primary key."""
    if not rows:
        return
    sql, columns, structs = _plan(model)
    for field in structs:
        for row in rows:
            row[field.column] = field.get_prep_value(row[field.column])
    run(sql, list(map(itemgetter(*columns), rows)))


def run(sql: str, rows: Sequence[Sequence[Any]]) -> None:
    if rows:
        give_way()
        with connection.cursor() as cursor:
            cursor.executemany(sql, rows)


def insert_at_once(into: str, rows: Sequence[Sequence[Any]]) -> None:
    """In one statement, as FTS5 writes a segment of its index for each. Up to 32,766 values."""
    if rows:
        give_way()
        marks = ", ".join([f"({', '.join(['%s'] * len(rows[0]))})"] * len(rows))
        with connection.cursor() as cursor:
            cursor.execute(f"INSERT INTO {into} VALUES {marks}", list(chain.from_iterable(rows)))


def column_text(text: str | None, limit: int = MAX_NAME) -> str | None:
    """Users' text as a column can hold it: PostgreSQL refuses NUL, and long index keys."""
    return text and text[:limit].replace("\0", "\ufffd")


@cache
def _plan(model: type[Model]) -> tuple[str, list[str], list[Any]]:
    fields = model._meta.concrete_fields
    columns = [str(field.column) for field in fields]
    key = [f'"{field.column}"' for field in model._meta.pk_fields]
    quoted = [f'"{column}"' for column in columns]
    updates = ", ".join(f"{name} = excluded.{name}" for name in quoted if name not in key)
    sql = (
        f"INSERT INTO {model._meta.db_table} ({', '.join(quoted)})"
        f" VALUES ({', '.join(['%s'] * len(columns))}) ON CONFLICT ({', '.join(key)})"
        f" DO {'UPDATE SET ' + updates if updates else 'NOTHING'}"
    )
    return sql, columns, [field for field in fields if isinstance(field, StructField)]
