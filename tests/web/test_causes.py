"""The overview and the causes, through their pages and the JSON API."""

import html
import re
import time

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from studio.accounts.credentials import issue_token
from tests.records import START, answered, fixture, long_turn, new_project, send, session
from tests.traces import Trace
from turns.store import seals, tables
from turns.store.rebuild import rebuild

pytestmark = pytest.mark.django_db


def timed_out(host="db-1", tool="query", **options):
    made = session(**options).asks("Count the orders.")
    for attempt in range(2):
        made.uses((tool, {"attempt": attempt})).gets({"error": f"{host} timed out after 30 s"})
    return made.replies("I could not count them.")


def unavailable(**options):
    return session(**options).asks("Why?").fails("MODEL_UNAVAILABLE", "No answer.")


@pytest.fixture
def api(project):
    token = issue_token(project, "tests", "reviewer")
    return Client(headers={"Authorization": f"Bearer {token}"})


@pytest.fixture
def get(member):
    client = member("reviewer")

    def page(path):
        response = client.get(path)
        assert response.status_code == 200
        return response.text

    return page


def causes(api, query=""):
    return api.get(f"/api/v1/causes?{query}").json()["items"]


def state_of(api, fingerprint):
    cause = api.get(f"/api/v1/causes/{fingerprint}").json()
    return cause["state"], cause["came_back"]


@pytest.mark.both_modes
def test_turns_that_differ_in_ids_and_numbers_share_a_cause(api, project):
    days = (timed_out(f"db-{day}", start=START + day * 86400) for day in range(3))
    send(project, *days, unavailable(), answered())
    first, second = causes(api)
    assert (first["kind"], first["subject"], first["turns"]) == ("tool_failed", "query", 3)
    assert (second["kind"], second["turns"]) == ("model_error", 1)
    assert (first["first_seen"][:10], first["last_seen"][:10]) == ("2026-09-21", "2026-09-23")
    assert [count for count in first["trend"] if count] == [1, 1, 1]
    examples = api.get(f"/api/v1/causes/{first['fingerprint']}").json()["examples"]
    assert [re.search(r"db-\d", each["message"])[0] for each in examples] == [
        "db-2",
        "db-1",
        "db-0",
    ]
    assert [each["subject"] for each in causes(api, "tool=query")] == ["query"]
    assert causes(api, "since=2026-09-23")[0]["turns"] == 1


@pytest.mark.both_modes
def test_a_resolved_cause_reopens_only_for_a_turn_that_began_afterwards(api, project):
    send(project, timed_out())
    fingerprint = causes(api)[0]["fingerprint"]
    address, note = f"/api/v1/causes/{fingerprint}", {"note": "Raised the \0 limit."}
    for _ in range(2):
        answer = api.post(f"{address}/resolve", note, content_type="application/json").json()
    assert [(each["action"], each["note"]) for each in answer["history"]] == [
        ("resolved cause", note["note"])
    ]
    send(project, timed_out(start=START + 86400))
    assert not causes(api)
    assert causes(api, "state=resolved")[0]["turns"] == 2

    send(project, timed_out(start=time.time() + 3600), *(unavailable() for _ in range(5)))
    assert state_of(api, fingerprint) == ("open", True)
    assert causes(api)[0]["fingerprint"] == fingerprint
    list(rebuild(project.id))
    assert state_of(api, fingerprint) == ("open", True)
    api.generic("POST", f"{address}/resolve")  # though its last turn is ahead of this clock
    assert state_of(api, fingerprint) == ("resolved", False)


def test_failures_that_no_rule_explains_share_a_cause_and_have_no_finding(api, get, project):
    for number in range(2):
        trace, status = Trace(), {"code": 2, "message": f"No tenant {number}"}
        with trace.agent("ops", status=status) as agent:
            trace.model(agent, "Yes.")
        send(project, trace.spans)
    send(
        project, unavailable(), fixture("adk/05-*/session-1.json"), fixture("a2a/25-*/ses*-1.json")
    )
    (cause,) = (each for each in causes(api) if each["kind"] is None)
    assert (cause["pattern"], cause["turns"], cause["certain"]) == ("No tenant #", 2, True)
    assert "No tenant" in get("/causes")
    assert "No tenant 0" in get(f"/causes/{cause['fingerprint']}")
    listed = api.get(f"/api/v1/turns?q=cause:{cause['fingerprint']}").json()["items"]
    assert [api.get(f"/api/v1/turns/{t['id']}").json()["findings"] for t in listed] == [[], []]


def test_a_muted_cause_stays_muted_until_somebody_reopens_it(api, project, member):
    send(project, timed_out())
    fingerprint, client = causes(api)[0]["fingerprint"], member("reviewer")
    address = f"/projects/{project.name}/causes/{fingerprint}"
    client.post(address, {"change": "mute", "note": "<b>Known</b>"})
    send(project, timed_out(start=time.time()))
    assert api.get("/api/v1/causes").json()["counts"] == {"open": 0, "resolved": 0, "muted": 1}
    assert client.post(address, {"change": "delete"}).status_code == 409
    assert client.post(address, {"change": "reopen", "note": "x" * 1001}).status_code == 409
    page = client.post(address, {"change": "reopen"}, follow=True).text
    assert state_of(api, fingerprint) == ("open", False)
    assert "&lt;b&gt;Known" in page


def test_a_causes_words_go_with_its_turns(api, get, project):
    (kept,) = send(project, timed_out("db-1")).turns
    (erased,) = send(project, timed_out("private-7", start=START + 600)).turns
    fingerprint = causes(api)[0]["fingerprint"]
    assert "private-7" in get("/causes")
    with seals.writing(project.id):
        tables.clear(project.id, [erased])
    assert "private-7" not in get("/causes") + get(f"/causes/{fingerprint}")
    with seals.writing(project.id):
        tables.clear(project.id, [kept])
    assert api.get(f"/api/v1/causes/{fingerprint}").status_code == 404


def test_projects_with_the_same_cause_keep_it_apart(api, project):
    send(project, timed_out())
    send(other := new_project(), timed_out(), timed_out())
    theirs = Client(headers={"Authorization": f"Bearer {issue_token(other, 'tests', 'reviewer')}"})
    theirs.generic("POST", f"/api/v1/causes/{causes(theirs)[0]['fingerprint']}/mute")
    assert causes(theirs, "state=muted")[0]["turns"] == 2
    assert [(each["turns"], each["state"]) for each in causes(api)] == [(1, "open")]


@pytest.mark.both_modes
@pytest.mark.parametrize("zone", ["UTC", "Europe/Paris"])
def test_the_number_on_every_mark_is_that_of_the_list_it_opens(get, client, project, zone):
    clocks_go_back = 1_792_890_000
    odd = 'say "a b" <i>&\0'
    send(project, *(timed_out(start=clocks_go_back + n * 1500, tool=odd) for n in (-1, 1)))
    send(project, *(make(start=clocks_go_back) for make in (answered, unavailable, answered)))
    client.cookies["zone"] = zone
    page = get("/causes")
    assert "<i>" not in page
    marks = re.findall(r'href="([^"]+)" data-count>(\d+)', page)
    tips = re.findall(r'href="([^"]+)" tabindex="-1" data-tip="([^"]+)"', page)
    marks += [(link, re.match(r"\d+", tip.splitlines()[-1])[0]) for link, tip in tips]
    assert len(set(marks)) > 10
    for link, count in set(marks):
        assert get(html.unescape(link)).count("data-turn=") == int(count), link


def test_what_no_record_gives_is_not_shown_as_zero(api, get, project):
    send(project, session().asks("Hello.").task("completed"))
    total = api.get("/api/v1/overview").json()["total"]
    assert (total["turns"], total["input_tokens"], total["cost_usd"]) == (1, None, None)
    assert get("/causes").count("not recorded</span></span>") >= 2

    send(project, fixture("otlp/pydantic-http-server-retry/01.otlp.pb"))
    total = api.get("/api/v1/overview").json()["total"]
    known = [each["total_input_tokens"] for each in api.get("/api/v1/turns").json()["items"]]
    assert (total["input_tokens"], total["lacking_tokens"]) == (sum(filter(None, known)), 1)
    assert "not recorded for 1 turn" in get("/causes")


def test_a_model_or_tool_has_figures_of_its_own(api, project):
    send(project, timed_out(), long_turn(3).replies("Done."))
    overview = api.get("/api/v1/overview?tool=query").json()
    total, (model,) = overview["total"], overview["models"]
    assert (total["turns"], total["uses"], total["errors"]) == (1, 2, 2)
    assert 110 < total["p50_ms"] < 190
    assert (model["name"], model["turns"], model["uses"]) == ("sample-model", 2, 7)


def test_the_page_takes_no_more_queries_for_more_causes(get, project):
    def queries(count):
        send(project, *(timed_out(tool="t" * number) for number in range(1, count + 1)))
        with CaptureQueriesContext(connection) as captured:
            get("/causes")
        return len(captured)

    assert queries(1) == queries(30)
    assert get("/causes?page=2").count("data-cause=") == 5


@pytest.mark.parametrize(
    "query",
    [
        "since=0001-01-02&until=9999-12-30",
        "since=9999-12-30",
        "until=1900-01-01",
        "since=2026-01-02&until=2026-01-01",
        "time=soon&state=x&page=-1&every=cause&agent=%00",
        "table=1&every=tool&model=sample-model&time=all",
    ],
)
def test_no_address_breaks_a_page_or_the_api(api, get, project, query):
    assert "No turn began" in get(f"/causes?{query}")
    send(project, timed_out())
    cause = f"causes/{causes(api)[0]['fingerprint']}"
    for path in ("causes", cause):
        assert "Overview" in get(f"/{path}?{query}")
    for path in ("overview", "causes", cause):
        assert api.get(f"/api/v1/{path}?{query}").status_code in (200, 422)
