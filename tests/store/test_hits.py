import pytest

from tests.records import send, session
from turns.models import RootTurn
from turns.record.excerpts import excerpt
from turns.record.words import words
from turns.store.searching.hits import hits_in
from turns.store.searching.suggestions import completions

pytestmark = pytest.mark.django_db


@pytest.fixture
def filled(project):
    made = (
        session(user="night shift").asks("Why?").uses(("transfer_to_agent", {"agent_name": "dba"}))
    )
    made.gets({}, actions={"transferToAgent": "dba"}).by("dba")
    for number in range(6):
        made.uses(("read_logs", {"page": number})).gets({"log": "filler " * 99})
    made.uses(("read_pool", {})).gets({"log": "x " * 300 + "\nPool is exhausted on db-1"})
    send(project, made.replies("Full."))
    return project


@pytest.mark.parametrize(
    ("text", "typed", "match"),
    [
        ("The spool, the Pool - is full", "pool is", "Pool - is"),
        ("Die Straße zum Café", "strasse zum cafe", "Straße zum Café"),
        ("明日は東京タワーの近く", "東京タワー", "東京タワー"),
        ("Le spool réparé, le Pool plein", "pool", "Pool"),
        ("spool", "pool", None),
    ],
)
def test_an_excerpt_marks_the_phrase_as_it_was_written(text, typed, match):
    found = excerpt(text, words(typed))
    assert (found and found.match) == match
    assert not found or "".join(found) == text


def test_a_hit_names_the_child_step_and_tool(filled):
    root = RootTurn.objects.get(project=filled)
    hit = hits_in([root], 'why "pool is exhausted" agent:dba')[root.id]
    assert (hit.author, hit.step, hit.tool, hit.kind) == ("dba", 7, "read_pool", "result")
    assert hit.turn.startswith(f"{root.id}-")
    assert hit.text.match == "Pool is exhausted"
    assert hits_in([root], "agent:dba") == {}


@pytest.mark.both_modes
@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("to", ["tool:"]),
        (
            "slow tool:",
            ["slow tool:read_logs", "slow tool:read_pool", "slow tool:transfer_to_agent"],
        ),
        ("tool:POO", ["tool:read_pool"]),
        ("dba", ["agent:dba"]),
        ('user:"night s', ['user:"night shift"']),
        ("model:s", ["model:sample-model"]),
        ("finding:trunc", ["finding:truncated"]),
        ("tool:\0%", []),
    ],
)
def test_suggestions_come_from_the_data(filled, typed, offered):
    found = completions(filled.id, typed)
    assert found[: len(offered) or None] == offered
