"""Whatever a file holds is refused or taken, and what is taken can be shown and verified."""

import io
from contextlib import suppress

import msgspec
import pytest

from tests.limits.mutations import fuzzing, mutated
from tests.limits.samples import GENERATED_RUNS, RUNS
from tests.limits.visits import addresses, admin_of, visited
from tests.privacy.test_masking import masking_project
from tests.proof.checks import alarm, undone
from tests.records import new_project, send, turns_of
from turns.examples.ops import APP
from turns.formats import detection, registry
from turns.formats.entries import Draft, Unreadable
from turns.jobs.foreground import run_here
from turns.models import Origin, Turn
from turns.record.fold import fold
from turns.runner.chain import ModelChain
from turns.store.export import export


def with_one_mutated(random):
    run = [path.read_bytes() for path in random.choice(RUNS)]
    index = random.randrange(len(run))
    run[index] = mutated(run[index], random)
    return run


def taken(project, run, random):
    receipt = send(project, *run, origin=random.choice([Origin.SNAPSHOT, Origin.LIVE]))
    assert all(refusal.cause for refusal in receipt.refusals)
    assert {turn["id"] for turn in turns_of(project)} <= receipt.turns.keys()
    assert alarm(project) is None


@pytest.mark.parametrize("runs", [RUNS, GENERATED_RUNS], ids=["all", "transcripts and exports"])
@fuzzing(quick=150, long=20_000)
def test_the_readers_and_the_fold(fuzz, runs):
    @fuzz
    def attempt(random):
        data = mutated(random.choice(random.choice(runs)).read_bytes(), random)
        for item in detection.split_file(io.BufferedReader(io.BytesIO(data))):
            if isinstance(item, Draft):
                with suppress(Unreadable):
                    events = registry.parse_entry(item.format, item.payload).events
                    assert msgspec.json.encode(fold(events, [0] * len(events)).turns)


@pytest.mark.both_modes
@fuzzing(quick=8, long=1000)
def test_the_store(fuzz, db):
    @fuzz
    def attempt(random):
        with undone():
            project = random.choice([new_project, masking_project])()
            taken(project, with_one_mutated(random), random)


@fuzzing(quick=1, long=100)
def test_the_pages_and_the_api(fuzz, db):
    @fuzz
    def attempt(random):
        with undone():
            send(project := new_project(), *with_one_mutated(random))
            assert list(visited(admin_of(project), addresses(project), later=1))


@fuzzing(quick=2, long=200)
def test_exports_of_turns_that_ran_here(fuzz, transactional_db, project):
    exported = []
    for message in ("Restart checkout.", "Why is checkout slow?"):
        id = run_here(APP, ModelChain([APP.script]), project, "tester", "ops", message)
        exported.append(b"".join(export(Turn.objects.filter(id=id))))

    @fuzz
    def attempt(random):
        with undone():
            taken(copy := new_project(), [mutated(random.choice(exported), random)], random)
            shown = list(addresses(copy))
            assert list(visited(admin_of(copy), random.sample(shown, 4), later=1))
