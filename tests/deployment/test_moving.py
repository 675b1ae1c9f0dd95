import sqlite3
from contextlib import closing

import psycopg
import pytest

from tests.deployment import format_1
from tests.deployment.checks import VERIFIED, assert_holds_format_1, assert_verifies, browsing
from tests.deployment.shells import documented, with_addresses
from tests.management.test_commands import assert_one_line
from tests.studios import PASSWORD

EXAMPLE = "postgresql://studio@db.example.com"
KEYS = {
    "STUDIO_SECRET_KEY": format_1.KEYS["secret-key"],
    "STUDIO_SIGNING_KEY": format_1.KEYS["signing-key"],
}


def ask(url, query):
    with psycopg.connect(url) as database:
        return database.execute(query).fetchall()


def change(backup, script):
    with closing(sqlite3.connect(backup / "studio.db")) as store:
        store.executescript(script)


def test_a_studio_moves_to_postgresql_and_is_backed_up_there(
    shell, upgraded, own_studio, new_database
):
    shell.env["STUDIO_HOME"] = str(upgraded(shell.home / "embedded"))
    moving = with_addresses(documented("turn-studio move"), {f"{EXAMPLE}/studio": new_database()})
    assert VERIFIED in shell.run(moving, input=PASSWORD)
    dumping = with_addresses(documented("pg_dump"), {f"{EXAMPLE}/restored": new_database()})
    assert VERIFIED in shell.run(dumping)

    url = shell.env["DATABASE_URL"]
    team = own_studio(DATABASE_URL=url, REDIS_URL="", **KEYS).start()
    assert_holds_format_1(team)
    with browsing(team, "owner", PASSWORD) as client:
        assert format_1.MEMBER in client.get("/projects/default/settings").text
    assert ask(url, "SELECT nextval('accounts_token_id_seq')") == [(3,)]  # the second was revoked
    assert_one_line(team.run("move", shell.home / "studio-moved"), "holds a studio already")
    assert_verifies(team)

    team.stop()
    ask(
        url, "INSERT INTO django_migrations VALUES (999, 'turns', '9999_later', now()) RETURNING id"
    )
    seals = ask(url, "SELECT count(*) FROM turns_seal")
    for command in (["token", "t"], ["migrate"]):
        assert_one_line(team.run(*command), "from a newer Turn Studio")
    assert ask(url, "SELECT count(*) FROM turns_seal") == seals


def test_a_move_that_fails_midway_leaves_nothing(own_studio, upgraded, new_database, tmp_path):
    backup, url = upgraded(tmp_path / "backup"), new_database()
    change(backup, "UPDATE turns_seal SET actor = hex(zeroblob(200))")  # which only SQLite takes
    team = own_studio(DATABASE_URL=url, **KEYS)
    assert_one_line(team.run("move", backup), "nothing was moved: turns_seal")
    assert ask(url, "SELECT count(*) FROM accounts_project") == [(0,)]


@pytest.mark.long
@pytest.mark.parametrize(
    ("script", "env", "cause"),
    [
        ("", {"STUDIO_SECRET_KEY": "another"}, "set STUDIO_SECRET_KEY to what"),
        ("UPDATE turns_chain SET version = version + 999", {}, "from a newer Turn Studio"),
    ],
)
def test_an_unfit_backup_is_refused_at_once(
    own_studio, upgraded, new_database, tmp_path, script, env, cause
):
    change(backup := upgraded(tmp_path / "backup"), script)
    team = own_studio(DATABASE_URL=(url := new_database()), **KEYS | env)
    assert_one_line(team.run("move", backup), cause)
    assert ask(url, "SELECT * FROM pg_tables WHERE schemaname = 'public'") == []


@pytest.mark.long
def test_a_database_that_could_not_hold_all_text_is_refused(own_studio, new_database):
    url = new_database("TEMPLATE template0 ENCODING 'LATIN1'")
    assert_one_line(own_studio(DATABASE_URL=url).run("turns"), "create it with UTF8")
