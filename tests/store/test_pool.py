import pytest
from django.db.utils import ConnectionHandler

from studio.sqlite.base import pooling


@pytest.fixture
def connect(tmp_path, django_db_blocker):
    settings = {"ENGINE": "studio.sqlite", "NAME": tmp_path / "pooled.db"}
    handler = ConnectionHandler({"default": settings})
    with django_db_blocker.unblock(), pooling(settings):
        first = handler.create_connection("default")
        first.cursor().execute("PRAGMA journal_mode=WAL")
        first.cursor().execute("CREATE TABLE rows AS VALUES (1), (2), (3)")
        first.close()
        yield lambda: handler.create_connection("default")
    assert not (tmp_path / "pooled.db-wal").exists()


def count(connection):
    return connection.cursor().execute("SELECT COUNT(*) FROM rows").fetchone()[0]


def test_a_connection_is_used_again_and_sees_what_was_written_since(connect):
    reader, writer, later = connect(), connect(), connect()
    half_read = reader.cursor().execute("SELECT * FROM rows")
    assert half_read.fetchone() == (1,)
    writer.cursor().execute("DELETE FROM rows")
    used = reader.connection
    reader.close()
    assert count(later) == 0
    assert later.connection is used
    later.close()
    writer.close()


def test_an_open_transaction_is_not_handed_on(connect):
    writer = connect()
    writer.cursor().execute("BEGIN")
    writer.cursor().execute("DELETE FROM rows")
    writer.close()
    later = connect()
    assert count(later) == 3
    later.close()
