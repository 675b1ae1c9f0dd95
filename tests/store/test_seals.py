import pytest
import zstandard

from tests.records import answered, send
from turns.models import Entry, Seal
from turns.proof.sealing import Altered
from turns.record.acts import Did
from turns.store import cursors, seals
from turns.store.audit import acts
from turns.store.proof import chain

pytestmark = pytest.mark.both_modes

SECOND = cursors.entry_number(2, 0)


def check(project):
    return chain.check(project, seals.key().public)


def copy_entry(number):
    entry = Entry.objects.get(number=SECOND)
    entry.number = number
    entry.save(force_insert=True)


def forge_answer():
    payload = seals.payload_of(Entry.objects.get(number=SECOND)).replace(b"Yes.", b"No.")
    Entry.objects.filter(number=SECOND).update(payload=zstandard.compress(payload))


ALTERATIONS = {
    "has been changed": forge_answer,
    f"entry {SECOND} of turn": lambda: Entry.objects.filter(number=SECOND).update(origin="here"),
    f"entry {SECOND} of": lambda: Entry.objects.filter(number=SECOND).update(payload=b"junk"),
    "of seal 2 is missing": lambda: Entry.objects.filter(number=SECOND).delete(),
    "seal 2 does not list": lambda: copy_entry(SECOND + 1),
    "belongs to no seal": lambda: copy_entry(cursors.entry_number(9, 0)),
    "seal 2 has been changed": lambda: Seal.objects.filter(number=2).update(actor="someone"),
    "seal 3 is missing": lambda: Seal.objects.filter(number=3).delete(),
}


@pytest.mark.parametrize("message", ALTERATIONS)
def test_it_names_the_first_thing_altered(project, message):
    for _ in range(3):
        send(project, answered())
    assert check(project) == (3, 3)
    ALTERATIONS[message]()
    with pytest.raises(Altered, match=message):
        check(project)


def test_a_missing_entry_verifies_only_beside_a_later_erasure(project):
    acts.record(project.id, "admin-a", Did.ERASED, entries=[SECOND])
    send(project, answered())
    Entry.objects.filter(number=SECOND).delete()
    with pytest.raises(Altered, match="is missing"):
        check(project)
    acts.record(project.id, "admin-a", Did.ERASED, entries=[SECOND])
    assert check(project) == (3, 2)
