"""Copies an embedded studio's backup into PostgreSQL, table by table as the models list them."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import psycopg
from django.apps import apps
from django.contrib.auth.models import User
from django.core.management import CommandError
from django.db import DatabaseError, connection, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Model
from django.db.utils import ConnectionHandler

from studio import backups, schema
from studio.accounts.models import Project
from studio.home import DATABASE


def move(backup: Path) -> int:
    """All or nothing, and the backup is only read. Returns the number of rows."""
    with _opened(backup) as source:
        _require_keys(backup)
        schema.ensure_schema()
        models = [each for each in apps.get_models(True) if not each._meta.proxy]
        tables = ", ".join(connection.ops.quote_name(each._meta.db_table) for each in models)
        _require_empty()  # before the lock too, which would stall a studio that is in use
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute(f"LOCK TABLE {tables}")
            _require_empty()
            cursor.execute(f"TRUNCATE {tables}")  # of what Django adds by itself
            rows = sum(_copy(source, model) for model in models)
            _continue_ids(source, models)
            cursor.execute(f"ANALYZE {tables}")
    return rows


@contextmanager
def _opened(backup: Path) -> Iterator[BaseDatabaseWrapper]:
    if not (file := backup / DATABASE).is_file():
        raise CommandError(f"{backup} is no backup: it has no {DATABASE}")
    where = {"ENGINE": "django.db.backends.sqlite3", "NAME": f"{file.as_uri()}?mode=ro"}
    with closing(ConnectionHandler({"default": where})["default"]) as source:
        try:
            source.cursor().execute("BEGIN")  # so that all tables are read as of one moment
            is_current = schema.is_current(source)
        except DatabaseError as error:
            raise CommandError(f"{file}: {error}") from None
        if not is_current:
            raise CommandError(
                f"{backup} is from an older Turn Studio: restore it, migrate, and back that up"
            )
        yield source


def _require_keys(backup: Path) -> None:
    """With others, no seal could be added and no waiting turn could go on."""
    for name, key in backups.keys_in_use().items():
        if (backup / name).read_text().strip() != key:
            variable = "STUDIO_" + name.upper().replace("-", "_")
            raise CommandError(f"set {variable} to what {backup / name} holds")


def _require_empty() -> None:
    if Project.objects.exists() or User.objects.exists():
        raise CommandError("the database of DATABASE_URL holds a studio already; use an empty one")


def _copy(source: BaseDatabaseWrapper, model: type[Model]) -> int:
    """Each value passes through its field, which knows its form in either database."""
    fields: list[Any] = list(model._meta.concrete_fields)
    query = model._base_manager.values_list(*(each.attname for each in fields)).order_by().query
    rows = query.get_compiler(connection=source).results_iter(chunked_fetch=True)
    table, quoted = model._meta.db_table, connection.ops.quote_name
    columns = ", ".join(quoted(each.column) for each in fields)
    with connection.cursor() as cursor:
        try:
            with cursor.copy(f"COPY {quoted(table)} ({columns}) FROM STDIN") as copy:
                for row in rows:
                    pairs = zip(fields, row, strict=True)
                    copy.write_row([f.get_db_prep_save(value, cursor.db) for f, value in pairs])
        except (psycopg.Error, ValueError, TypeError) as error:
            cause = str(error).partition("\n")[0]
            raise CommandError(f"nothing was moved: {table} cannot be copied: {cause}") from None
        return int(cursor.rowcount)


def _continue_ids(source: BaseDatabaseWrapper, models: list[type[Model]]) -> None:
    """Past deleted rows too, or a new token could take a revoked one's id, and so its tasks."""
    with source.cursor() as cursor:
        cursor.execute("SELECT name, seq FROM sqlite_sequence WHERE seq > 0")
        last = dict(cursor.fetchall())
    with connection.cursor() as cursor:
        for meta in (model._meta for model in models):
            if meta.auto_field and meta.db_table in last:
                cursor.execute(
                    "SELECT setval(pg_get_serial_sequence(%s, %s), %s)",
                    [meta.db_table, meta.auto_field.column, last[meta.db_table]],
                )
