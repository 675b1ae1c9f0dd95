"""What the model saw, a thread's growth and Compare, through pages and the API."""

import re

import pytest
from django.test import Client
from django.utils.html import strip_tags

from studio.accounts.credentials import issue_token
from tests.records import START, answered, fixture, long_turn, new_project, send, session
from tests.runs import Queued, calls, says
from tests.web.agents import APP
from tests.web.test_pages import MARKUP
from turns.jobs.foreground import see_through
from turns.jobs.setup import configured_app
from turns.models import Job
from turns.runner.chain import ModelChain
from turns.store.context import comparing


@pytest.fixture
def api(project):
    client = Client(
        headers={"Authorization": f"Bearer {issue_token(project, 'tests', 'operator')}"}
    )

    def ask(path, status=200, body=None, **query):
        url = f"/api/v1/{path}"
        response = client.post(url, body, "application/json") if body else client.get(url, query)
        assert response.status_code == status, response.text
        return response.json()

    return ask


@pytest.fixture
def get(member):
    client = member("viewer")

    def html(path, status=200, **query):
        response = client.get(path, query)
        assert response.status_code == status
        return response.text

    return html


def ids(project, *files):
    return [id for file in files for id in send(project, file).turns]


def words(html):
    return " ".join(strip_tags(html).split())


def checks(*services, answer="All is well.", start=START):
    made = session(start).asks("Check the services.")
    for name, status in services:
        made.uses(("status", {"name": name})).gets({"status": status})
    return made.replies(answer)


def states(compared):
    return [(line["kind"], line["state"]) for line in compared["lines"]]


def edits(value):
    return [(each["op"], each["text"]) for each in value["pieces"] if each["op"] != "same"]


@pytest.mark.both_modes
def test_the_api_gives_a_request_and_its_changes(project, api):
    first, second = ids(project, checks(("db", "up")).asks("And now?").replies("Still."))
    whole = api(f"turns/{second}/steps/1/request")
    assert [each["role"] for each in whole["messages"]] == [
        "user",
        "assistant",
        "tool",
        "assistant",
        "user",
    ]
    assert (whole["reconstructed"], whole["instructions"], whole["tools"]) == (True, None, None)
    changes = api(f"turns/{second}/steps/1/changes")
    assert changes["since"] == {"turn": first, "step": 2, "reconstructed": True}
    assert [(run["change"], run["count"]) for run in changes["messages"]] == [
        ("kept", 3),
        ("added", 2),
    ]
    against = api(f"turns/{second}/steps/1/changes", against=first, against_step=1)
    assert against["messages"][0]["count"] == 1
    for number in (0, 3, 10**30):
        assert "this turn has 1" in api(f"turns/{second}/steps/{number}/request", 404)["detail"]


def test_a_turn_page_reads_no_request_until_a_step_is_opened(project, get):
    (id,) = ids(project, long_turn(60).replies("x" * 5000).asks("Next.").replies("Yes."))[:1]
    assert "data-seen" not in get(f"/turns/{id}")
    address = f"/turns/{id}/steps/62/request"
    assert "Messages 1 to 100 of 122" in words(get(address, view="whole"))
    assert "Show all 5,000 characters" in get(address, view="whole", **{"from": 101})
    assert "x" * 5000 in get(address, message=122)
    get(address, 404, message=123)
    get(f"/turns/{id}/steps/63/request", 404)


@pytest.mark.both_modes
def test_growth_gives_each_turns_context_and_the_running_cost(project, api, get):
    made = session()
    for size in (1000, 3000, 2000):
        usage = {"promptTokenCount": size, "candidatesTokenCount": 10}
        made.asks("Go.").replies("Gone.", modelVersion="gemini-2.5-flash", usageMetadata=usage)
    thread = api(f"turns/{ids(project, made.asks('Again.').fails('DOWN', 'Down.'))[0]}")["thread"]
    items = api(f"threads/{thread}/growth")["items"]
    sizes = [(each["context_tokens"], each["context_change"]) for each in items]
    assert sizes == [(1000, None), (3000, 2000), (2000, -1000), (None, None)]
    costs = [each["total_cost_usd"] for each in items[:3]]
    assert items[2]["running_cost_usd"] == pytest.approx(sum(costs)) != 0
    page = api(f"threads/{thread}/growth", limit=3)
    assert [
        each["id"] for each in api(f"threads/{thread}/growth", cursor=page["next"])["items"]
    ] == [items[3]["id"]]
    shown = words(get(f"/threads/{thread}"))
    assert "1,000 → 2,000 tokens, at most 3,000" in shown
    assert "Cost so far $" in shown


@pytest.mark.both_modes
def test_an_extra_step_does_not_shift_the_rest(project, api):
    a = checks(("db", "up"), ("web", "up"))
    b = checks(("db", "up"), ("cache", "down"), ("web", "up"), answer="All is not well.")
    a, b = ids(project, a, b)
    compared = api("compare", a=a, b=b)
    assert [state for _, state in states(compared)] == [
        *["same"] * 3,
        *["only_b"] * 2,
        "same",
        "same",
        "changed",
        "changed",
    ]
    assert compared["first_divergence"] == 4
    assert edits(compared["lines"][-1]["values"]["output"]) == [("added", "not ")]
    assert (compared["a"]["steps"], compared["b"]["steps"]) == (3, 4)
    assert api("compare", a=a, b=a)["first_divergence"] is None


def test_parallel_calls_pair_up_in_any_order(project, api):
    def asking(*asked):
        return session().asks("Go.").uses(*asked).gets(*({"b": 1, "a": 2} for _ in asked))

    a = asking(("read", {"n": 1}), ("list", {"x": 1, "y": 2}), ("ping", {}))
    a, b = ids(project, a, asking(("ping", {}), ("read", {"n": 9}), ("list", {"y": 2, "x": 1})))
    lines = api("compare", a=a, b=b)["lines"][2:5]
    assert [(line["a"]["name"], line["state"]) for line in lines] == [
        ("read", "changed"),
        ("list", "same"),
        ("ping", "same"),
    ]


def test_children_are_aligned_across_conventions(project, api):
    a, b = ids(
        project,
        *map(
            fixture,
            ("otlp/pydantic-delegation/01.otlp.pb", "otlp/vercel7-subagent-stream/01.otlp.json"),
        ),
    )
    inside = [line for line in api("compare", a=a, b=b)["lines"] if line["depth"]]
    assert [line["kind"] for line in inside] == ["child", "step", "call", "step", "ending"]
    assert all(line["a"]["turn"] != a and line["b"]["turn"] != b for line in inside)


def test_a_long_comparison_opens_at_the_divergence_and_says_what_it_leaves_out(
    project, get, monkeypatch
):
    a, b = ids(project, long_turn(80).replies("Fine."), long_turn(80).replies("Broken."))
    html = get("/compare", a=a, b=b)
    assert "Lines 157 to 163 of 163" in words(html)
    assert re.search(r'id="line-162"[^>]* data-divergence', html)
    assert "Lines 1 to 100 of 163" in words(get("/compare", a=a, b=b, **{"from": 1}))
    monkeypatch.setattr(comparing, "STEPS", 10)
    assert "Only the first 10 steps" in get("/compare", a=a, b=b)


@pytest.mark.django_db(transaction=True)
def test_a_fork_is_aligned_from_where_it_began(project, api, get, settings):
    settings.AGENTS, settings.HAS_WORKERS = "tests.web.agents:APP", False
    configured_app.cache_clear()
    (original,) = ids(project, checks(("db", "down"), ("web", "up"), answer="The db is down."))
    edit = {"step": 2, "messages": [{"index": 2, "value": {"status": "up"}}]}
    fork = api(f"turns/{original}/forks", 201, edit)["id"]
    model = Queued(ops=[calls(("status", {"name": "web"})), says("The db is up.")])
    see_through(Job.objects.get(turn=fork), APP, ModelChain([model]))
    configured_app.cache_clear()

    compared = api("compare", a=original, b=fork)
    assert states(compared) == [
        ("input", "same"),
        *[("step", "inherited"), ("call", "inherited"), ("edit", "only_b")],
        *[("step", "same"), ("call", "same"), ("step", "changed"), ("ending", "changed")],
    ]
    assert compared["first_divergence"] == 4
    assert [compared["lines"][4][side]["step"] for side in "ab"] == [2, 1]
    assert states(api("compare", a=fork, b=original))[3] == ("edit", "only_a")
    changes = api(f"turns/{fork}/steps/1/changes", against=original, against_step=2)
    assert edits(changes["messages"][-1]["messages"][0]["words"]) == [
        ("removed", "down"),
        ("added", "up"),
    ]
    assert "B is a fork of A from step 2" in words(get("/compare", a=original, b=fork))
    for id, other, why in (
        (fork, original, "its original"),
        (original, fork, "its fork from step 2"),
    ):
        likeliest = api(f"turns/{id}/counterparts")["items"][0]
        assert (likeliest["id"], likeliest["why"]) == (other, why)


@pytest.mark.both_modes
def test_likely_turns_are_suggested_and_any_can_be_sought(project, api, get):
    failed = session(START + 900).asks("Check the services.").fails("DOWN", "Down.")
    others = (
        checks(),
        answered(start=START + 300),
        answered("Zebras?", start=START + 600, agent="zoo"),
    )
    id, same, latest, zebras = ids(project, failed, *others)
    found = [(each["id"], each["why"]) for each in api(f"turns/{id}/counterparts")["items"]]
    assert found == [(same, "the same input"), (latest, "the agent's latest completed turn")]
    for q in ("zebras", zebras):
        assert re.findall(r'data-choice="(\w+)"', get("/compare", a=id, q=q)) == [zebras]
    assert "No other turn matches" in get("/compare", a=id, q="nowhere\0")


def test_another_projects_turn_cannot_be_the_second(project, api, get):
    (ours,), (theirs,) = ids(project, answered()), ids(new_project(), answered())
    api("compare", 404, a=ours, b=theirs)
    api(f"turns/{ours}/steps/1/changes", 404, against=theirs)
    get("/compare", 404, a=ours, b=theirs)
    get(f"/turns/{ours}/steps/1/request", 404, against=theirs)
    assert theirs not in get("/compare", a=ours, q=theirs).partition('id="choices"')[2]


def test_markup_stays_text(project, get):
    made = session(agent=MARKUP).asks(MARKUP).uses((MARKUP, {MARKUP: 1})).gets({"a": MARKUP})
    a, b = ids(project, made.replies(MARKUP).asks(f"{MARKUP} two").replies(MARKUP * 2))
    address = f"/turns/{a}/steps/2/request"
    views = [get(address), get(address, view="whole"), get(address, message=1)]
    for html in [*views, get("/compare", a=a, b=b), get("/compare", a=a, q=MARKUP)]:
        assert "&lt;script&gt;x" in html
        assert "<script>x" not in html
