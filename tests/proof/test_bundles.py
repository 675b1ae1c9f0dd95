import base64
import os
import subprocess
import sys

import pytest
from django.core.management import CommandError, call_command

from tests.proof.checks import alarm, reword
from tests.records import answered, only, send, session
from tests.studios import MANAGE
from turns.models import Act, Entry, RootTurn
from turns.proof import bundles
from turns.proof.sealing import Altered
from turns.record.acts import Did
from turns.review import comments, sign_offs
from turns.store import seals
from turns.store.audit import acts
from turns.store.commits import reviews
from turns.store.proof import bundling
from turns.store.rebuild import rebuild


@pytest.fixture
def reviewed(project):
    """A turn that shares its seal with another, and has grown since its sign-off."""
    made = session().asks("Restart <b>checkout</b> --> now.").uses(("restart", {"name": "api"}))
    made.gets({"restarted": True}).replies("It is up again.")
    id, _ = send(project, only(made, made.events[:2]), answered("A neighbour's secret.")).turns
    comments.add(project.id, "reviewer-a", id, "Looks <right> to me.")
    digest = reviews.digests(project.id, [id])[id]
    sign_offs.add(project.id, "reviewer-b", id, "accepted", "Fine.", digest)
    send(project, made)
    return RootTurn.objects.get(id=id)


@pytest.fixture
def bundle(project, reviewed):
    return bundling.of_turn(project, reviewed.id, "reviewer-a")


def check(data):
    return bundles.check(data, seals.key().public)


@pytest.mark.both_modes
def test_it_holds_a_report_and_the_turns_entries_and_nothing_of_other_turns(bundle, reviewed):
    report = bundle.decode().partition("<!-- turn-studio")[0]
    for words in (
        "Restart &lt;b&gt;checkout&lt;/b&gt; --&gt; now.",
        "It is up again.",
        "Looks &lt;right&gt; to me.",
        "signed the turn off as accepted <b>(outdated",
    ):
        assert words in report
    assert bundle.count(b"-->") == 1 and "src=" not in report and "href=" not in report
    record = check(bundle)
    assert [entry["turn"] for entry in record.entries] == [reviewed.id] * 4
    neighbour = RootTurn.objects.exclude(id=reviewed.id).get()
    held = bundle + b"".join(base64.b64decode(entry["payload"]) for entry in record.entries)
    for secret in ("neighbour", neighbour.id, neighbour.session):
        assert secret.encode() not in held
    assert Act.objects.get(action=Did.EXPORTED).root_id == reviewed.id


def test_any_changed_byte_is_caught(bundle):
    places = {*range(0, len(bundle), 7), *range(len(bundle) - 250, len(bundle))}
    changed = [bundle[:at] + bytes([bundle[at] ^ 32]) + bundle[at + 1 :] for at in places]
    for data in (*changed, bundle + b"\n", bundle[:-1], b" " + bundle, b""):
        with pytest.raises(Altered):
            check(data)


def test_even_the_keys_holder_cannot_drop_or_change_an_entry_under_its_seals(bundle):
    for alter, fault in (
        (lambda entries: entries.pop(0), "is missing"),
        (lambda entries: entries.pop(2), "is missing"),
        (lambda entries: entries[1].update(payload=""), "is not as it was sealed"),
    ):
        alter((record := check(bundle)).entries)
        with pytest.raises(Altered, match=fault):
            check(bundles.write("A report.", record, seals.key()))


def test_an_altered_turn_gets_no_bundle(project, reviewed, member):
    reword("turns_turn", "up again", "down")
    response = member("reviewer").get(f"/turns/{reviewed.id}/bundle")
    assert response.status_code == 409 and b"has been changed" in response.content
    with pytest.raises(CommandError, match="does not verify"):
        call_command("export", reviewed.id, bundle=True, project=project.name)


def test_a_thread_holds_each_of_its_turns(project, capsysbinary):
    send(project, session().asks("One?").replies("Yes.").asks("Two?").replies("No."))
    first, second = RootTurn.objects.order_by("time")
    call_command("export", first.thread_id, bundle=True, project=project.name)
    data = capsysbinary.readouterr().out
    assert {entry["turn"] for entry in check(data).entries} == {first.id, second.id}
    assert data.index(b"One?") < data.index(b"Two?")


def test_it_is_checked_with_no_server_database_or_data_folder(bundle, tmp_path):
    (file := tmp_path / "turn.html").write_bytes(bundle)
    env = os.environ | {"STUDIO_HOME": str(tmp_path / "home"), "DATABASE_URL": "nonsense"}

    def verify(*arguments):
        command = [sys.executable, MANAGE, "verify", file, *arguments]
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    status, said = verify("--key", seals.key().public)
    assert status == 0 and "the report and 4 entries of turn" in said
    status, said = verify("--key", "1" * 64)
    assert status == 1 and "it names the key" in said
    status, said = verify()
    assert status == 2 and "give --key" in said
    assert list(tmp_path.iterdir()) == [file]


@pytest.mark.both_modes
def test_a_gap_needs_a_sealed_erasure_and_an_erased_entry_cannot_come_back(project, reviewed):
    number = Act.objects.get(action=Did.COMMENTED).number
    comment = Entry.objects.get(project=project, number=number)
    Entry.objects.filter(project=project, number=number).delete()
    list(rebuild(project.id))
    with pytest.raises(Altered, match="is missing"):
        bundling.of_turn(project, reviewed.id, "reviewer-a")
    acts.record(project.id, "admin-a", Did.ERASED, entries=[number])
    assert check(bundling.of_turn(project, reviewed.id, "reviewer-a")).erased == [number]
    assert alarm(project) is None
    comment.save(force_insert=True)
    assert alarm(project) == f"entry {number} was erased, and has been put back"


def test_a_threads_turns_keep_their_own_digests_and_comments_across_slices(project, monkeypatch):
    monkeypatch.setattr("turns.store.rebuild.TURNS_PER_COMMIT", 2)
    made = session()
    for number in range(5):
        made.asks(f"Question {number}.").replies("Yes.")
    send(project, made)
    roots = list(RootTurn.objects.filter(project=project).order_by("time"))
    for number, root in enumerate(roots):
        comments.add(project.id, "reviewer-a", root.id, f"Remark {number}.")
    digests = reviews.digests(project.id, [root.id for root in roots])
    data = bundling.of_thread(project, roots[0].thread_id, "reviewer-a")
    assert {entry["turn"] for entry in check(data).entries} == {root.id for root in roots}
    texts = [text for n, root in enumerate(roots) for text in (digests[root.id], f"Remark {n}.")]
    places = [data.index(text.encode()) for text in texts]
    assert places == sorted(places)
