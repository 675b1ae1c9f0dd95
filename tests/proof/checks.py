"""Runs `verify`'s checks in this process."""

from contextlib import contextmanager

from django.db import connection, transaction

from turns.proof.sealing import Altered
from turns.record.compression import compressed, decompressed
from turns.store import seals
from turns.store.proof import verify


def alarm(project):
    """What `verify` says has been altered, or None."""
    try:
        verify.check_project(project, seals.key().public)
        verify.check_store()
    except Altered as error:
        return str(error)
    return None


@contextmanager
def undone():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


def sql(statement, *values):
    with connection.cursor() as cursor:
        cursor.execute(statement, values)
        return cursor.fetchall() if cursor.description else cursor.rowcount


def reword(table, old, new):
    """Changes some words in a table's compressed records, as a skilled forger would."""
    for (held,) in sql(f"SELECT record FROM {table}"):
        forged = compressed(decompressed(held).replace(old.encode(), new.encode()))
        sql(f"UPDATE {table} SET record = %s WHERE record = %s", forged, held)
