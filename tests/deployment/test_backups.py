import resource
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.deployment import format_1
from tests.deployment.checks import VERIFIED, assert_holds_format_1
from tests.deployment.shells import documented
from tests.management.test_commands import assert_one_line
from tests.records import answered
from tests.studios import Sender


def test_a_backup_taken_under_writes_restores_with_its_keys(embedded, upgraded, shell):
    key = format_1.KEYS["signing-key"]
    studio = embedded(STUDIO_SIGNING_KEY=key)
    home = upgraded(studio.folder / "home")
    (home / "signing-key").unlink()  # one key comes from its file, and one from a variable
    sender, sent, enough = Sender(studio.start(), "default", format_1.TOKEN), [], threading.Event()

    def send():
        sent.append(sender.send(answered("Meanwhile").document()).rpartition("/")[2])

    def keep_sending():
        while not enough.wait(0.02):
            send()

    send()
    shell.env |= {"STUDIO_HOME": str(home), "STUDIO_SIGNING_KEY": key}
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(keep_sending)
        try:
            shell.run(documented("backup ~/studio-backup"))
        finally:
            enough.set()
        sending.result()
    studio.stop()
    shutil.rmtree(home)
    del shell.env["STUDIO_SIGNING_KEY"]
    backup = shell.home / "studio-backup"
    assert [path.stat().st_mode & 0o077 for path in (backup, *backup.iterdir())] == [0] * 4

    assert VERIFIED in shell.run(documented("studio-restored"))
    restored = embedded(STUDIO_HOME=shell.env["STUDIO_HOME"]).start()
    assert_holds_format_1(restored)
    found = Sender(restored, "default", format_1.TOKEN).request(
        "GET", "turns?q=Meanwhile&limit=200"
    )
    kept = {each["id"] for each in found.json()["items"]}
    assert kept
    assert kept == set(sent[: len(kept)])


def test_a_backup_that_cannot_be_whole_is_refused(embedded, tmp_path):
    studio, folder = embedded(), tmp_path / "backup"
    assert_one_line(studio.run("backup", folder), "there is no studio in")
    home = format_1.unpack(studio.folder / "home")
    assert_one_line(studio.run("backup", home), "is not empty")
    assert (home / "secret-key").read_text() == format_1.KEYS["secret-key"]

    done = subprocess.run(
        studio.command("backup", folder),
        env=studio.env | {"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2**16, 2**16)),
        capture_output=True,
        text=True,
    )
    assert_one_line(done, "disk I/O error")
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize(
    ("file", "variable"),
    [("secret-key", "STUDIO_SECRET_KEY"), ("signing-key", "STUDIO_SIGNING_KEY")],
)
def test_a_backup_without_the_servers_key_does_not_succeed(embedded, tmp_path, file, variable):
    studio, folder = embedded(), tmp_path / "backup"
    (format_1.unpack(studio.folder / "home") / file).unlink()  # the server has it in a variable
    assert_one_line(done := studio.run("backup", folder), "has the database, but a wrong key")
    assert variable in done.stderr
    assert (folder / "studio.db").is_file()
