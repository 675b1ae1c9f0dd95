"""Whatever came in, in whatever order and batching, verifies."""

import random

import pytest

from tests.proof.checks import alarm
from tests.records import CASES, answered, expected, long_turn, only, send, session
from tests.store.test_any_order import smallest_pieces, wander
from turns.models import Finding, Origin, RootTurn, Turn
from turns.record import tree
from turns.record.acts import Act, Did
from turns.review import changes
from turns.store import seals
from turns.store.rebuild import rebuild

pytestmark = pytest.mark.both_modes


def scatter(project, pieces, chance, most):
    """Sends them shuffled, some twice, some live, a few to a commit."""
    pieces = pieces + chance.choices(pieces, k=len(pieces) // 5)
    chance.shuffle(pieces)
    while pieces:
        size = chance.randint(1, most)
        send(project, *pieces[:size], origin=chance.choice([Origin.LIVE, Origin.SNAPSHOT]))
        del pieces[:size]


def test_real_records_in_disorder(project):
    chance = random.Random(0)
    cases = chance.sample(CASES, len(CASES) // 3)
    paths = [case / name for case in cases for name in expected(case)["files"]]
    scatter(project, [piece for path in paths for piece in smallest_pieces(path)], chance, 60)
    assert alarm(project) is None
    list(rebuild(project.id))
    assert alarm(project) is None


def test_a_long_turn_that_grew_from_its_footholds(project):
    made = wander(random.Random(0), 40)
    for start in range(0, len(made.events), 3):
        send(project, only(made, made.events[start : start + 3]), origin=Origin.LIVE)
    assert Turn.objects.get(is_root=True).memory.foothold
    assert alarm(project) is None


def test_a_workflow_that_stays_open_after_its_first_stage(project):
    made = session().asks("Go.").uses(("transfer_to_agent", {}))
    made.gets({}, actions={"transferToAgent": "pipeline"}).by("a").replies("1").by("b")
    for number in range(20):
        send(project, made.uses(("probe", {"number": number})).gets({}), origin=Origin.LIVE)
    assert alarm(project) is None


def test_a_workflow_and_its_first_stage_that_both_fail(project):
    made = long_turn(12).uses(("transfer_to_agent", {}))
    made.gets({}, actions={"transferToAgent": "pipeline"})
    send(project, made.by("a").uses(("look", {})).gets({"error": "no"}).fails("E", "No."))
    send(project, made.by("ops").replies("Sorry."))
    assert alarm(project) is None


def test_a_child_whose_heir_is_listed_beside_it_and_answers_late(project, monkeypatch):
    monkeypatch.setattr(tree, "MAX_DEPTH", 1)
    made = session().asks("Go.").uses(("helper", {}))
    helping = made.calls
    made.by("helper").uses(("transfer_to_agent", {})).gets({}, actions={"transferToAgent": "b"})
    slow = made.by("b").uses(("slow", {})).calls
    made.calls = helping
    made.by("ops").gets({})
    for number in range(20):
        made.uses(("probe", {"number": number})).gets({})
    send(project, made, origin=Origin.LIVE)
    made.calls = slow
    send(project, made.by("b").gets({}).replies("Late."), origin=Origin.LIVE)
    assert alarm(project) is None


@pytest.mark.usefixtures("with_demo")
def test_the_runners_turns_while_the_server_is_up(studio):
    assert "follows from them" in studio.output("verify", "--project", "demo")


@pytest.mark.parametrize("commits", [[[0], [1], [2]], [[0, 1, 2]], [[0], [1, 2]]], ids=str)
def test_turns_that_merged(project, commits):
    made = session().asks("Is it up?").replies("Yes.")
    task = {"id": "7c9e6679-7425-40de-944b-e07fc1f90ae7", "contextId": made.document()["id"]}
    task |= {"kind": "task", "status": {"state": "completed"}}
    link = {"metadata": {"adk_invocation_id": made.events[0]["invocationId"]}}
    files = [made, task, task | link]
    for commit in commits:
        for id in send(project, *(files[at] for at in commit)).turns:
            with seals.writing(project.id):
                changes.commit(project.id, [Act(Did.COMMENTED, "reviewer-a", id, text="Seen.")])
    assert RootTurn.objects.count() == 1
    assert alarm(project) is None


def test_a_session_whose_name_no_index_could_hold(project):
    send(project, answered().document() | {"id": "s\0" * 300})
    assert RootTurn.objects.count() == 1
    assert alarm(project) is None


def test_a_finding_that_is_due_once_an_earlier_turn_has_left_the_thread(project):
    made = session().asks("Look at INC-1041.").replies("I will.")
    first = list(made.events)
    made.asks("Go on.").uses(("list_incidents", {})).gets({"id": "INC-207"}).replies(
        "INC-1041 is open."
    )
    send(project, made.events)  # with no session, the file is their thread
    assert not Finding.objects.exists()
    send(project, only(made, first))
    assert len({turn.thread_id for turn in RootTurn.objects.all()}) == 2
    assert alarm(project) is None
    assert Finding.objects.get().kind == "ungrounded_identifier"
