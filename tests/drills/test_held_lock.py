"""Whatever waits for SQLite's write lock must hold nothing that a reader needs."""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest

from tests.records import answered
from turns.store.audit.openings import WRITTEN_EVERY_S

WRITERS = 40  # more than any executor has threads
PAGES = ["/", "/causes", "/evals", "/agents", "/audit", "/approvals", "/readyz"]


@pytest.mark.long
@pytest.mark.embedded_only
def test_pages_and_sockets_answer_while_writers_wait(studio, sender):
    turn, asked = sender.send(answered().document()), {"agent": "ops", "message": "Hello."}
    options = {"base_url": studio.url, "trust_env": False, "timeout": 30}
    with (
        httpx.Client(**options) as browser,
        httpx.Client(headers=sender.headers, **options) as program,
        ThreadPoolExecutor(WRITERS) as threads,
        closing(sqlite3.connect(studio.folder / "home" / "studio.db", timeout=30)) as other,
    ):
        browser.get(studio.output("link", "--port", studio.port))
        other.execute("BEGIN IMMEDIATE")
        writes = [threads.submit(program.post, "/api/v1/turns", json=asked) for _ in range(WRITERS)]
        browser.get(turn).raise_for_status()
        time.sleep(WRITTEN_EVERY_S)  # so that the server's own write of that opening waits too
        for path in PAGES:
            browser.get(path, params={"project": sender.name}).raise_for_status()
        with sender.events() as events:
            assert events.ping().wait(30)
        assert not any(write.done() for write in writes)
        other.rollback()
        assert {write.result().status_code for write in writes} == {201}
