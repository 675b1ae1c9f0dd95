import json

import pytest
from django.test import Client

from studio.accounts.credentials import issue_token
from tests.records import START, answered, fixture, send, session
from turns.record import limits

pytestmark = pytest.mark.both_modes


@pytest.fixture
def api(project):
    token = issue_token(project, "tests", "operator")
    return Client(enforce_csrf_checks=True, headers={"Authorization": f"Bearer {token}"})


def post(api, body, content_type="application/x-www-form-urlencoded"):
    return api.generic("POST", "/api/v1/records", body, content_type)


def inputs(api, **query):
    return [turn["input"] for turn in api.get("/api/v1/turns", query).json()["items"]]


@pytest.mark.parametrize("content_type", ["application/x-www-form-urlencoded", "text/plain"])
def test_the_receipt_accounts_for_every_record(api, content_type):
    known, growing = answered(), session().asks("Go.")
    post(api, json.dumps([known.document(), growing.document()]))
    lines = [known.document(), growing.replies("Done.").document(), answered().document(), 7]
    receipt = post(api, "\n".join(map(json.dumps, lines)), content_type).json()
    assert [receipt[name] for name in ("new", "extended", "known", "refused")] == [1, 1, 1, 1]
    assert receipt["refusals"][0]["place"] == "line 4"
    assert sorted(turn["effect"] for turn in receipt["turns"]) == ["extended", "known", "new"]


def test_a_body_with_nothing_to_take_is_a_bad_request(api):
    response = post(api, "hello")
    assert (response.status_code, response.json()["refused"]) == (400, 1)


def test_a_body_past_the_limit_is_too_large(api, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BODY_BYTES", 100)
    assert post(api, json.dumps(answered().document())).status_code == 413


def test_paging_misses_and_repeats_nothing_as_turns_arrive(api, project):
    same_time = [answered(str(number)) for number in range(7)]
    for made in same_time:
        made.events[0]["timestamp"] = START
    send(project, *same_time)
    seen, cursor = [], ""
    while cursor is not None:
        page = api.get("/api/v1/turns", {"limit": 3, "cursor": cursor}).json()
        seen += [turn["input"] for turn in page["items"]]
        cursor = page["next"]
        send(project, answered("later"))
    assert seen == list("6543210")


def test_it_filters(api, project):
    failed = session(START + 3600, user="u2", agent="b").asks("100% b_roken").fails("E", "No.")
    send(project, answered("fine"), failed.document() | {"appName": "other"})
    filters = {
        "outcome": "failed",
        "agent": "b",
        "app": "other",
        "user": "u2",
        "since": "2026-09-21T15:00:00",
    }
    for name, value in [*filters.items(), ("q", "%"), ("q", failed.id), ("q", failed.invocation)]:
        assert inputs(api, **{name: value}) == ["100% b_roken"]
    assert inputs(api, until="2026-09-21T17:00:00+02:00") == ["fine"]
    assert inputs(api, q="\0'\"", agent="\0") == inputs(api, since="9999-01-01T00:00:00") == []


@pytest.mark.parametrize("query", ["outcome=broken", "limit=0", "cursor=nonsense", "since=then"])
def test_a_bad_parameter_is_named(api, query):
    response = api.get(f"/api/v1/turns?{query}")
    assert response.status_code == 422
    assert response.json()["detail"].startswith(query.partition("=")[0])


def test_a_whole_turn_holds_its_children_and_each_has_an_address(api, project):
    (id,) = send(project, fixture("adk/12-*/session-1.json")).turns
    turn = api.get(f"/api/v1/turns/{id}").json()
    (child,) = turn["children"]
    assert turn["tool_calls"][0]["child"] == child["id"]
    assert (turn["input_tokens"], turn["total_input_tokens"]) == (205, 407)
    assert api.get(f"/api/v1/turns/{child['id']}").json() == child
    assert api.get("/api/v1/turns/unknown").status_code == 404
    assert api.get("/api/v1/stats").json() == {
        "threads": 1,
        "turns": 2,
        "steps": 4,
        "tool_calls": 2,
    }
