import json

import pytest

from tests.proof.checks import alarm
from tests.records import answered, fixture, new_project, read, send, session, turns_of
from turns.models import Alias, Chain, Event, EventGroup, ModelStep, Text, Thread, ToolCall, Turn
from turns.record.identity import Scope
from turns.store import listing
from turns.store.lookup import find_turn
from turns.store.rebuild import outdated_projects, rebuild

pytestmark = [pytest.mark.both_modes, pytest.mark.django_db]


def numbered(made, timed=True):
    """A session's events with ids that every other file uses too."""
    same = {"invocationId": "i-1"} | ({} if timed else {"timestamp": None})
    return [event | same | {"id": f"e-{n}"} for n, event in enumerate(made.events)]


def threads(turns):
    return len({turn["thread"] for turn in turns})


@pytest.mark.parametrize("timed", [True, False])
def test_small_ids_join_only_inside_their_file(timed):
    one, other = session().asks("Pay.").replies("Paid."), session().asks("Pay.").replies("No.")
    turns = read(numbered(one, timed), numbered(other, timed), numbered(one, timed))
    assert (sorted(turn["output"] for turn in turns), threads(turns)) == (["No.", "Paid."], 2)


def test_a_file_of_small_ids_that_has_grown_extends_its_turn():
    made = session().asks("Pay.")
    (turn,) = read(numbered(made), numbered(made.replies("Paid.")))
    assert turn["output"] == "Paid."


@pytest.mark.parametrize("differing", ["id", "appName", "userId"])
@pytest.mark.parametrize("small", [True, False])
def test_a_session_is_its_app_user_and_id_together(differing, small):
    made = answered()
    one = made.document() | ({"id": "s1", "events": numbered(made)} if small else {})
    turns = read(one, one | {differing: "another"})
    assert (len(turns), threads(turns)) == (2, 2)


def test_projects_share_nothing():
    made, projects = answered(), [new_project(), new_project()]
    ids = [next(iter(send(project, made).turns)) for project in projects]
    assert ids[0] != ids[1]
    assert find_turn([projects[0].id], ids[1]) is None


def test_a_stream_moves_into_its_session_and_leaves_no_empty_thread(project):
    send(project, fixture("adk/18-*/run-1.sse"))
    send(project, fixture("adk/18-*/session-1.json"))
    assert [thread.user for thread in Thread.objects.filter(project=project)] == ["grower-7"]


@pytest.fixture
def merged(project):
    """Two turns that a later record proves to be one. Returns both their ids."""
    document = json.loads(fixture("adk/53-*/session-1.json"))
    events = document["events"]
    ids = [next(iter(send(project, document | {"events": [events[n]]}).turns)) for n in (0, 6)]
    assert len(turns_of(project)) == 2
    send(project, document | {"events": events[:7]})
    return ids


def test_after_a_merge_the_older_id_stays_and_the_other_leads_to_it(project, merged, member):
    assert [turn["id"] for turn in turns_of(project)] == merged[:1]
    assert listing.counts(project.id) == {"threads": 1, "turns": 1, "steps": 2, "tool_calls": 1}
    assert member().get(f"/turns/{merged[1]}/events").url == f"/turns/{merged[0]}/events"


def test_a_rebuild_keeps_ids_and_cursors(project, merged):
    def state():
        cursors = Event.objects.filter(project=project).order_by("cursor")
        return turns_of(project), list(cursors.values_list("cursor", "turn", "position", "repeat"))

    send(project, fixture("adk/16-*/session-1.json"), answered("long " * 200))
    before = state()
    for model in (Turn, Thread, ModelStep, ToolCall, Event, Text):
        model.objects.all().delete()
    list(rebuild(project.id))
    assert state() == before
    assert find_turn([project.id], merged[1]).id == merged[0]


@pytest.mark.parametrize("other", [{"version": 0}, {"prices": "0.0.1"}])
def test_another_releases_rows_ask_for_a_rebuild(project, member, other):
    send(project, answered())
    Chain.objects.filter(project=project).update(**other)
    assert outdated_projects() == [project.name]
    assert b"turn-studio rebuild" in member().get("/").content
    list(rebuild(project.id))
    assert outdated_projects() == []


def test_a_rebuild_joins_the_groups_that_share_a_key_which_earlier_readers_lacked(
    project, monkeypatch
):
    monkeypatch.setattr("turns.store.rebuild.TURNS_PER_COMMIT", 1)
    made, ids = answered(), []
    for record in (made, made.task("completed")):
        Alias.objects.filter(project=project, key__startswith="invocation").delete()
        ids += send(project, record).turns
    EventGroup.objects.filter(project=project).update(records=[])  # as other readers' output
    list(rebuild(project.id))
    (turn,) = turns_of(project)
    assert (turn["id"], turn["output"], turn["claimed"]) == (ids[0], "Yes.", "completed")
    assert find_turn([project.id], ids[1]).id == ids[0]
    assert alarm(project) is None


def test_a_rebuild_joins_nothing_through_a_key_that_only_earlier_readers_gave(project, monkeypatch):
    monkeypatch.setattr("turns.store.rebuild.TURNS_PER_COMMIT", 1)
    ids = list(send(project, answered("First."), answered("Second.")).turns)
    expected = turns_of(project)
    Alias.objects.filter(target=ids[0], key__startswith="invocation").update(target=ids[1])
    list(rebuild(project.id))
    assert (turns_of(project), alarm(project)) == (expected, None)


def test_a_rebuild_deletes_the_alias_of_a_thread_that_its_turn_has_left(project):
    send(project, answered(user="current-user"))
    aliases = Alias.objects.filter(project=project, key__startswith="thread of")
    aliases.update(scope=Scope(user="user-from-earlier-readers"))
    list(rebuild(project.id))
    assert [alias.scope.user for alias in aliases] == ["current-user"]
