import pytest

from tests.records import CASES, START, answered, long_turn, only, send
from turns.models import Origin, RootTurn, Thread, Total
from turns.store import seals, tables
from turns.store.figures import totals
from turns.store.figures.totals import Counts
from turns.store.rebuild import rebuild

pytestmark = [pytest.mark.both_modes, pytest.mark.django_db]


def test_the_counts_follow_a_turn_that_grows_past_its_foothold(project):
    made = long_turn(30).replies("Done.")
    for first in range(0, len(made.events), 5):
        send(project, only(made, made.events[first : first + 5]), origin=Origin.LIVE)
        assert totals.fault(project.id) is None
    assert totals.of_project(project.id) == Counts(1, 1, 31, 30)


def test_the_counts_follow_real_records_as_they_merge(project):
    for case in CASES[::6]:
        for file in sorted(case.glob("*.json*")):
            send(project, file.read_bytes())
            assert totals.fault(project.id) is None, file
    assert totals.of_project(project.id).turns > RootTurn.objects.filter(project=project).count()


def test_a_thread_counts_until_its_last_turn_goes(project):
    ids = send(project, answered().asks("And now?").replies("Still.")).turns
    send(project, answered(start=START + 500))
    for id, left in zip(ids, [Counts(2, 2, 2, 0), Counts(1, 1, 1, 0)], strict=True):
        with seals.writing(project.id):
            tables.clear(project.id, [id])
        assert totals.of_project(project.id) == left
    assert Thread.objects.filter(project=project).count() == 1


def test_a_forged_count_is_named_and_mended(project):
    send(project, answered())
    Total.objects.filter(project=project).update(tool_calls=7)
    assert totals.fault(project.id) == "the project's count of tool calls has been changed"
    list(rebuild(project.id))
    assert totals.of_project(project.id) == Counts(1, 1, 1, 0)
