"""Checks SQLite's index of passages. PostgreSQL keeps its own, where SQL cannot alter it."""

from django.db import DatabaseError, OperationalError, connection
from django.db.models import BinaryField
from django.db.models.functions import Cast

from turns.models import Passage
from turns.store.sql.snapshot import snapshot

_AS_A_TABLE = (
    "CREATE VIRTUAL TABLE IF NOT EXISTS temp.indexed_words"
    " USING fts5vocab(main, turns_passage_index, instance)"
)


def agrees() -> bool:
    """FTS5's own check would hold the write lock throughout, so this compares two sums of hashes.

    Python keys its hash of bytes anew in each process, so nobody can prepare a collision.
    """
    if connection.vendor != "sqlite":
        return True
    with connection.cursor() as cursor:
        cursor.execute(_AS_A_TABLE)
        with snapshot():
            passages = Passage.objects.values_list("id", Cast("words", BinaryField())).iterator(100)
            held = sum(hash((word, id)) for id, words in passages for word in _indexed(words))
            try:
                cursor.execute("SELECT CAST(term AS BLOB), doc FROM temp.indexed_words")
                return held == sum(map(hash, cursor))
            except OperationalError:
                raise
            except DatabaseError:  # FTS5 finds it malformed
                return False


def mend() -> None:
    if not agrees():
        with connection.cursor() as cursor:
            cursor.execute(
                "INSERT INTO turns_passage_index (turns_passage_index) VALUES ('rebuild')"
            )


def _indexed(words: bytes) -> set[bytes]:
    """As bytes, which can be read whatever has been put there."""
    return set(words.split()) - {b"|"}
