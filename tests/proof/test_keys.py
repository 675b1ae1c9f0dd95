"""Seals are only as good as a key that the database does not hold."""

import json
import subprocess

import pytest
import zstandard
from django.core.management import CommandError, call_command

from studio.accounts.models import Project
from tests.proof.checks import alarm, sql
from tests.records import answered, new_project, send
from turns.models import Chain, Entry, RootTurn, Seal
from turns.proof import bundles, checkpoints, sealing
from turns.proof.sealing import Altered
from turns.runner.endings import Misconfigured
from turns.store import seals
from turns.store.proof import bundling, verify
from turns.store.proof import checkpoints as saved_checkpoints
from turns.store.rebuild import rebuild

pytestmark = pytest.mark.both_modes

OTHER = "another key, of at least thirty-two characters"


def reseal(project, key=None):
    """Makes every digest fit again, as somebody with the database and the source could."""
    previous = ""
    for seal in Seal.objects.filter(project=project).order_by("number"):
        first = seal.number * 1024
        entries = Entry.objects.filter(project=project, number__range=(first, first + 1023))
        listed = (sealing.entry_digest(vars(e), seals.payload_of(e)) for e in entries)
        seal.entries, seal.previous = " ".join(listed), previous
        seal.digest = previous = sealing.seal_digest(vars(seal))
        if key:
            statement = sealing.seal_statement(project.name, seal.number, seal.digest)
            seal.signature = key.sign(statement)
        seal.save()
    Chain.objects.filter(project=project).update(digest=previous)


def forge_answer(project):
    entry = Entry.objects.filter(project=project).exclude(format="act").first()
    entry.payload = zstandard.compress(seals.payload_of(entry).replace(b"Yes.", b"No."))
    entry.save()


@pytest.mark.parametrize("with_own_key", [False, True])
def test_a_forger_who_recomputes_the_chain_and_the_tables_is_caught(
    project, settings, with_own_key
):
    (id,) = send(project, answered()).turns
    forge_answer(project)
    true_key, settings.SIGNING_KEY = settings.SIGNING_KEY, OTHER
    reseal(project, seals.key() if with_own_key else None)
    Chain.objects.update(key=seals.key().public)
    settings.SIGNING_KEY = true_key
    list(rebuild(project.id))
    assert RootTurn.objects.get().record.output[0].text == "No."
    assert "was not signed for this project" in alarm(project)
    with pytest.raises(Altered, match="was not signed"):
        verify.check_turn(project, id)


def test_projects_cannot_swap_their_chains(project):
    other = new_project()
    for each in (project, other):
        send(each, answered())
    for id, name in (project.id, "x"), (other.id, project.name), (project.id, other.name):
        sql("UPDATE accounts_project SET name = %s WHERE id = %s", name, id)
    assert "was not signed for this project" in alarm(Project.objects.get(id=project.id))


def test_a_process_with_another_key_writes_nothing(project, settings):
    send(project, answered())
    unwritten, count = Project.objects.create(name="unwritten"), Seal.objects.count()
    settings.SIGNING_KEY = OTHER
    for each in (project, unwritten):
        with pytest.raises(Misconfigured, match="the same STUDIO_SIGNING_KEY"):
            send(each, answered())
    with pytest.raises(CommandError, match="the same STUDIO_SIGNING_KEY"):
        call_command("serve", port=0)
    assert (Seal.objects.count(), RootTurn.objects.count()) == (count, 1)


def test_a_new_key_takes_over_and_vouches_for_the_old_seals(project, settings):
    (id,) = send(project, answered()).turns
    old_secret, old = settings.SIGNING_KEY, seals.key()
    settings.SIGNING_KEY = OTHER
    with pytest.raises(CommandError, match="the key stays"):
        call_command("key", "--replaces", "0" * 64)
    call_command("key", "--replaces", old.public)
    send(project, answered())
    assert alarm(project) is None
    assert bundles.check(bundling.of_turn(project, id, "tests"), seals.key().public).entries

    settings.SIGNING_KEY = old_secret
    with pytest.raises(Misconfigured):
        send(project, answered())
    settings.SIGNING_KEY = OTHER
    forge_answer(project)
    reseal(project, old)  # a thief of the old key can no longer rewrite its seals
    assert "was not signed" in alarm(project)


def test_a_checkpoint_shows_that_the_newest_seals_were_removed(project, tmp_path, capsys):
    send(project, answered())
    earlier = saved_checkpoints.newest(project)
    send(project, answered())
    call_command("checkpoint")
    (file := tmp_path / "kept.jsonl").write_text(capsys.readouterr().out)
    (kept,) = checkpoints.read(file.read_bytes())
    call_command("verify", "--checkpoint", str(file))

    Seal.objects.filter(number=kept.seal).delete()
    Entry.objects.filter(number__gte=kept.seal * 1024).delete()
    Chain.objects.update(seals=earlier.seal, digest=earlier.digest)
    list(rebuild(project.id))
    assert alarm(project) is None
    for fault in ("has been removed", "has been replaced"):
        with pytest.raises(SystemExit, match="1"):
            call_command("verify", "--checkpoint", str(file))
        assert fault in capsys.readouterr().err
        send(project, answered())


def test_the_chain_holds_under_writers_in_several_processes(studio, sender):
    command = studio.command("ingest", "-", "--follow", "--project", sender.name)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    writers = [subprocess.Popen(command, env=studio.env, **pipes) for _ in range(3)]
    for process in writers:
        assert "Following" in process.stdout.readline()
    checker = subprocess.Popen(studio.command("verify", "--project", sender.name), env=studio.env)
    sent = 0
    while sent < 40 or (checker.poll() is None and sent < 200):
        for process in writers:
            print(json.dumps(answered().document()), file=process.stdin, flush=True)
        sender.send(answered().document())
        sent += 4
    for process in writers:
        process.communicate()
    assert [process.wait() for process in (*writers, checker)] == [0] * 4
    assert sender.request("GET", "stats").json()["turns"] == sent
    assert "follows from them" in studio.output("verify", "--project", sender.name)
