"""What a page does not reach, a later one does."""

import re
from datetime import UTC, datetime

import pytest

from studio.accounts import members
from tests.records import START, send, session
from turns.models import InboxItem, Label, Review, RootTurn
from turns.review import queues, saved_filters, sign_offs, triage
from turns.store import listing
from turns.store.listing import Filters
from turns.store.order import PageKey
from turns.store.searching import matches

pytestmark = [pytest.mark.both_modes, pytest.mark.django_db]

PERSON = "reviewer-a"


@pytest.fixture
def ids(project, monkeypatch):
    """Newest first. Every turn has both words, and only two old ones have them in this order."""
    monkeypatch.setattr(matches, "FEW", 2)
    monkeypatch.setattr(listing, "REACH", 3)
    monkeypatch.setattr(listing, "FURTHER_REACH", 4)
    texts = ["pool full ??" if age in (6, 8) else "full pool" for age in range(10)]
    send(project, *(session(START - 100 * age).asks(text) for age, text in enumerate(texts)))
    return [turn.id for turn in listing.matching(project.id, Filters())]


@pytest.fixture
def reviewing(project, client, django_user_model):
    members.add(project, user := django_user_model.objects.create(username=PERSON), "reviewer", "")
    client.force_login(user)
    return client


def pages(page):
    found, after = [], None
    while not found or after:
        turns, after = page(after)
        found.append([turn.id for turn in turns])
    return found


@pytest.mark.parametrize("q", ['"pool full"', "??", "?? outcome:incomplete user:on-call"])
def test_a_search_goes_on_where_it_stopped(project, ids, q):
    found = pages(lambda after: listing.stretch(project.id, Filters(q=q), after).page(50))
    assert found == [[], [ids[6]], [ids[8]]]


def test_a_rare_term_or_a_plain_list_is_not_cut_short(project, ids):
    assert pages(lambda after: listing.stretch(project.id, Filters(), after).page(50)) == [ids]
    triage.label(project.id, PERSON, [ids[8]], "slow", True)
    turns, after = listing.stretch(project.id, Filters(q='"pool full" label:slow'), None).page(50)
    assert ([turn.id for turn in turns], after) == ([ids[8]], None)


def test_the_list_says_how_far_it_has_searched(project, ids, reviewing):
    html = reviewing.get("/", {"q": '"pool full"'}).text
    assert "Searched back to" in html
    assert "No turn matches" not in html
    older = re.search(r'rel="next" href="([^"]*)"', html)[1].replace("&amp;", "&")
    assert re.findall(r'<li [^>]*data-turn="(\w+)"', reviewing.get(f"/{older}").text) == [ids[6]]


def test_going_back_through_a_search_passes_over_no_page(project, ids, reviewing):
    html, shown = reviewing.get("/", {"q": '"pool full"'}).text, []
    for way in ("next", "next", "prev", "prev"):
        link = re.search(rf'rel="{way}" href="([^"]*)"', html)[1].replace("&amp;", "&")
        html = reviewing.get(f"/{link}").text
        shown.append(re.findall(r'<li [^>]*data-turn="(\w+)"', html))
    assert shown == [[ids[6]], [ids[8]], [ids[6]], []]


def test_a_queue_keeps_its_order_where_one_source_stops_looking(project, ids):
    saved_filters.save(project.id, PERSON, "Phrase", Filters(q='"pool full"'))
    triage.queue(project.id, PERSON, [ids[1], ids[7], ids[9]], True)
    whole = queues.of_project(project.id, PERSON)[0]
    assert pages(lambda after: whole.page(after, 50)) == [[ids[1]], [ids[6]], ids[7:]]
    assert whole.progress() == queues.Progress(0, True, 3, True)


def test_the_next_unreviewed_turn_is_found_behind_many_reviewed_ones(project, ids):
    saved_filters.save(project.id, PERSON, "All", Filters())
    whole = queues.of_project(project.id, PERSON)[0]
    for id in ids[:6]:
        sign_offs.add(project.id, PERSON, id, "accepted", "", sign_offs.mark_of(project.id, id))
    assert whole.next_after(None).id == ids[6]


def test_the_walk_says_how_far_it_has_looked_and_goes_on_from_there(project, ids, reviewing):
    saved_filters.save(project.id, PERSON, "All", Filters())
    for id in ids[:9]:
        sign_offs.add(project.id, PERSON, id, "accepted", "", sign_offs.mark_of(project.id, id))
    html = reviewing.get("/review").text
    assert "Older turns have not been looked at" in html
    link = re.search(r'href="([^"]*)" data-key="g"', html)[1].replace("&amp;", "&")
    assert re.findall(r'<li [^>]*data-turn="(\w+)"', reviewing.get(link, follow=True).text) == [
        ids[9]
    ]


def test_compare_says_how_far_it_has_searched(project, ids, reviewing):
    html = reviewing.get("/compare", {"a": ids[0], "q": '"pool full"'}).text
    assert "Searched back to" in html
    assert "No other turn matches" not in html


@pytest.mark.parametrize(
    ("q", "ages"),
    [
        ("label:slow", [0, 2, 3, 6, 7, 8]),
        ("review:queued", [1, 2, 6, 8, 9]),
        ("assignee:@REVIEWER-A", [2, 4, 8]),
        ("assignee:nobody", []),
        ("label:slow review:queued", [2, 6, 8]),
        ("label:slow outcome:incomplete assignee:reviewer-a", [2, 8]),
        ('label:slow "pool full"', [6, 8]),
        ("label:slow outcome:failed", []),
    ],
)
def test_a_review_term_leads_a_list_in_both_directions(project, ids, reviewing, q, ages):
    triage.label(project.id, PERSON, [ids[age] for age in (0, 2, 3, 6, 7, 8)], "slow", True)
    triage.queue(project.id, PERSON, [ids[age] for age in (1, 2, 6, 8, 9)], True)
    triage.assign(project.id, PERSON, [ids[age] for age in (2, 4, 8)], PERSON)
    wanted = [ids[age] for age in ages]
    found = pages(lambda after: listing.stretch(project.id, Filters(q=q), after).page(2))
    assert [id for page in found for id in page] == wanted
    oldest = PageKey.of(RootTurn.objects.get(id=ids[9]))
    upwards = listing.Listing.of(project.id, Filters(q=q)).up_from(oldest, None, 10)
    assert [key.id for key in upwards] == [id for id in reversed(wanted) if id != ids[9]]
    since = datetime.fromtimestamp(START - 650, UTC)
    recent = listing.matching(project.id, Filters(q=q, since=since))
    assert [turn.id for turn in recent] == [ids[age] for age in ages if age <= 6]


def test_a_queued_turn_moves_when_it_proves_to_have_begun_earlier(project, django_user_model):
    members.add(project, django_user_model.objects.create(username=PERSON), "reviewer", "")
    made = session().asks("Why?").replies("Because.")
    (id,) = send(project, made.document() | {"events": made.events[1:]}).turns
    triage.assign(project.id, PERSON, [id], PERSON)
    triage.label(project.id, PERSON, [id], "slow", True)
    first = Review.objects.get(root=id).time
    send(project, made)
    times = {rows.objects.get(root=id).time for rows in (RootTurn, Review, Label, InboxItem)}
    assert len(times) == 1
    assert times.pop() < first
