import json
import os
import pty
import re
import stat
import subprocess
from contextlib import suppress

import httpx
import pytest

from tests.records import CORPUS, answered
from tests.studios import PASSWORD

SESSION = CORPUS / "adk/23-multi-turn/session-1.json"


def assert_one_line(done, cause):
    assert done.returncode == 1
    assert cause in done.stderr
    assert done.stderr.count("\n") == 1


def test_ingest_takes_files_folders_and_input_and_names_what_it_refuses(own_studio, tmp_path):
    studio, folder = own_studio(), tmp_path / "records"
    (folder / "deep").mkdir(parents=True)
    (folder / "deep/a.json").write_text(json.dumps(answered("in a folder").document()))
    (folder / "bad.json").write_text("{")
    (folder / ".hidden").write_text("{")
    piped = json.dumps(answered("piped \x1b[31m").document())
    done = studio.run("ingest", SESSION, folder, "missing.json", "-", input=piped)
    assert done.stdout == "Turns: 7 new, 0 extended, 0 already known. Refused: 2.\n"
    assert done.returncode == 1
    assert "bad.json: line 1: the JSON stops before its end" in done.stderr
    assert "missing.json: No such file or directory" in done.stderr
    assert "5 already known" in studio.output("ingest", SESSION)

    turns = json.loads(studio.output("turns", "--json"))
    assert [turn["outcome"] for turn in turns[2:]].index("failed") == 2
    assert "\x1b" not in studio.output("turns")
    one = studio.output("export", turns[-1]["id"])
    assert "1 new" in studio.output("ingest", "-", "--project", "copy", input=one)
    assert_one_line(studio.run("export", "unknown"), "has no turn or thread")
    assert "default: rebuilt from 10 entries" in studio.output("rebuild")  # 7 turns and 3 acts
    assert json.loads(studio.output("turns", "--json")) == turns


def test_ingest_shows_its_progress_on_a_terminal(own_studio):
    studio = own_studio()
    ours, theirs = pty.openpty()
    subprocess.run(
        studio.command("ingest", SESSION), env=studio.env | {"TERM": "xterm"}, stderr=theirs
    )
    os.close(theirs)
    shown = b""
    with suppress(OSError):
        while more := os.read(ours, 4096):
            shown += more
    assert b"100%" in shown


@pytest.mark.both_modes
def test_several_first_commands_at_once_all_succeed(own_studio):
    studio = own_studio()
    command = studio.command("ingest", SESSION)
    assert [p.wait() for p in [subprocess.Popen(command, env=studio.env) for _ in range(3)]] == [
        0
    ] * 3
    assert studio.output("verify").endswith("what the pages show follows from them.")


def test_serve_prints_a_link_into_the_demo_and_keeps_its_folder_private(own_studio):
    studio = own_studio()
    (home := studio.folder / "home").mkdir(mode=0o755)
    (link,) = re.findall(r"http://\S+/sign-in/\S+", studio.start("--demo").log)
    with httpx.Client(follow_redirects=True, trust_env=False, timeout=30) as client:
        assert client.get(link).text.count("data-turn=") == 20  # a full first screen
        whole = client.get(f"{studio.url}/?project=demo", headers={"HX-Request": "true"})
        assert whole.text.count("data-turn=") > 30
        assert client.get(f"{studio.url}/static/js/main.js").status_code == 200
    assert [stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (home, *home.iterdir())] == [
        0
    ] * 7
    assert_one_line(studio.run("serve", "--port", studio.port), "Address already in use")


@pytest.mark.both_modes
def test_admin_refuses_a_weak_password_and_takes_a_good_one(own_studio):
    studio = own_studio()
    assert_one_line(studio.run("admin", "first-admin", input="password"), "too common")
    assert "is an admin" in studio.output("admin", "first-admin", input=PASSWORD)


@pytest.mark.parametrize(
    ("arguments", "env", "cause"),
    [
        (["token", "t", "--project", "no spaces"], {}, "a project's name"),
        (["turns", "--project", "typo"], {}, "there is no project 'typo'"),
        (["turns"], {"DATABASE_URL": "mysql://db"}, "must begin with postgresql://"),
        (["turns"], {"DATABASE_URL": "postgresql://127.0.0.1:1/db"}, "Connection refused"),
        (["turns"], {"STUDIO_URL": "studio.example.com"}, "STUDIO_URL must look like"),
    ],
)
def test_a_mistake_gets_one_clear_line(own_studio, arguments, env, cause):
    assert_one_line(own_studio(**env).run(*arguments), cause)


def test_the_migrations_match_the_models(own_studio):
    assert "No changes" in own_studio().output("makemigrations", "--check", "--dry-run")
