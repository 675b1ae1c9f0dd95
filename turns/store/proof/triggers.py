"""Finds code that has been put into the database.

A trigger can forge a row again as soon as `verify` has remade it, and the two would then agree.
"""

from django.db import connection

from turns.migrations import _search_index

_INSTALLED = {
    "sqlite": "SELECT name, sql FROM sqlite_master WHERE type = 'trigger'",
    "postgresql": """
        SELECT name, '' FROM (
            SELECT tgname, tgrelid FROM pg_trigger WHERE NOT tgisinternal
            UNION ALL SELECT rulename, ev_class FROM pg_rewrite
        ) AS code (name, owner) JOIN pg_class ON pg_class.oid = owner
        WHERE starts_with(relname, 'turns_')
    """,
}


def fault() -> str | None:
    own = _search_index.STATEMENTS[connection.vendor]
    with connection.cursor() as cursor:
        cursor.execute(_INSTALLED[connection.vendor])
        for name in sorted(name for name, statement in cursor.fetchall() if statement not in own):
            return f"the database has a trigger or rule, {name}, that the studio did not make"
    return None
