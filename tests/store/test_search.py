from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.records import START, new_project, send, session
from tests.traces import Trace
from turns.record.words import words
from turns.store import listing
from turns.store.rebuild import rebuild
from turns.store.searching import matches

pytestmark = [pytest.mark.both_modes, pytest.mark.django_db]


def found(project, text):
    return [turn.request for turn in listing.matching(project.id, listing.Filters(q=text))]


def by_each_plan(project, text):
    """As if every term were rare, then common, and then neither."""
    results = [found(project, text)]
    for common in (0, 2):
        with patch.multiple(matches, FEW=-1, SAMPLE=1, COMMON=common):
            results.append(found(project, text))
    return results


@pytest.fixture
def filled(project):
    rows = {"log": "filler " * 500 + "first line\nPool is exhausted on db-primary", "n": 4711}
    made = session().asks("A").uses(("transfer_to_agent", {"agent_name": "dba"}))
    made.gets({}, actions={"transferToAgent": "dba"}).by("dba").uses(("read_logs", {})).gets(rows)
    made.replies("Die Straße zum Café ist 東京タワーの近く, Привет! ดีมาก")
    send(project, made, session().asks("B: is the pool fine?").fails("QUOTA_GONE", "Exhausted."))
    return project


A, B = ["A"], ["B: is the pool fine?"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('"pool is exhausted"', A),
        ('"is pool"', []),
        ("POOL exhausted outcome:failed", B),
        ("pool exhausted Outcome:FAILED", B),
        ("db-primary 4711", A),
        ("primary-db", []),
        ("exhaust", []),
        ("strasse cafe привет", A),
        ("タワー 東京 มาก", A),
        ("京東", []),
        ("quota_gone", B),
        ("agent:dba tool:read_logs", A),
        ("tool:read", []),
        ("user:on-call outcome:failed", B),
        ("pool review:unreviewed outcome:completed user:on-call", A),
        ('"line pool', A),
        ("? NOT", []),
        ("?", B),
    ],
)
def test_a_search_finds_words_phrases_and_fields_anywhere_in_a_turn(filled, text, expected):
    assert by_each_plan(filled, text) == [expected] * 3


def test_each_plan_finds_a_sources_id_in_its_own_project_only(project):
    made = session().asks("A").replies("Yes.")
    made.id, made.events[0]["invocationId"], made.events[1]["invocationId"] = "s1", "i1", "i1"
    send(new_project(), made)
    send(project, made, session(START + 99).asks("s1 i1"), session(START - 99).asks("Neither"))
    for text in ("s1", "i1", "s1 i1"):
        assert by_each_plan(project, text) == [["s1 i1", "A"]] * 3


def test_other_projects_find_nothing_and_a_rebuild_finds_the_same(filled):
    list(rebuild(filled.id))
    assert (found(filled, "4711"), found(new_project(), "4711")) == (A, [])


def test_what_two_turns_said_is_found_once_they_prove_to_be_one(project):
    first = Trace()
    second = Trace(start=first.clock + 10**9)
    with first.agent("ops") as root:
        (id,) = first.model(root, "Alpha", calls=["restart"])
    with second.agent("ops") as root:
        with second.tool(root, "restart", id):
            pass
        second.model(root, "Omega")
    for spans in (first.spans, second.spans[1:], second.spans[:1]):
        send(project, spans)
    assert found(project, "alpha omega") == ["Go."]


def test_a_spans_id_finds_its_turn_and_no_other(project):
    trace = Trace()
    with trace.agent("ops") as root:
        trace.model(root, "Alpha")
    send(project, trace.spans)
    id = trace.spans[0]["span_id"]
    assert by_each_plan(project, id.upper()) == [["Go."]] * 3
    assert found(new_project(), id) == found(project, "0" * 11 + id[-5:]) == []
    assert found(project, id[-5:]) == []


@given(st.text(st.sampled_from('ab"*:^-(){}%_\\\0 é東') | st.characters(codec="utf-8")))
def test_any_text_is_a_valid_search(text):
    assert list(listing.matching(0, listing.Filters(q=text))) == []


@given(st.text(st.characters(max_codepoint=127)))
def test_ascii_gives_the_same_words_on_both_paths(text):
    assert words(f"{text} é") == f"{words(text)} e".strip()
