"""The pages of turns that run here, and the forms that act on them."""

import html
import json
import re

import pytest
from django.contrib.auth.models import User
from django.utils.html import strip_tags

from tests.records import answered, new_project, send
from tests.runs import Queued, calls, says
from tests.web.agents import APP
from tests.web.test_pages import MARKUP, every_page, words
from turns.jobs import control, queue
from turns.jobs.foreground import run_here, see_through
from turns.jobs.setup import configured_app
from turns.management.demo import run_demo
from turns.models import ChildTurn, Job, RootTurn
from turns.review import approvals
from turns.runner.chain import ModelChain, ModelError, Trouble
from turns.web import unmistakable

pytestmark = [pytest.mark.django_db(transaction=True)]

HTMX = {"HX-Request": "true"}


@pytest.fixture(autouse=True)
def application(settings, monkeypatch):
    settings.AGENTS, settings.HAS_WORKERS = "tests.web.agents:APP", False
    for name in ("AGENT_MODEL", "AGENT_MODEL_FALLBACK"):
        monkeypatch.delenv(name, raising=False)
    configured_app.cache_clear()
    yield
    configured_app.cache_clear()


def run(project, agent="hand", message="Go.", model="queued", **replies):
    chain = ModelChain([Queued(model, **replies)])
    return RootTurn.objects.get(id=run_here(APP, chain, project, "starter", agent, message))


def waiting(project, target="prod"):
    return run(project, hand=[calls(("deploy", {"target": target}))])


def text(client, path):
    response = client.get(path)
    assert response.status_code == 200
    return html.unescape(words(response.content.decode()))


def posts(turn):
    message = {"agent": "hand", "message": "More."}
    return {
        f"/projects/{turn.project.name}/turns": message,
        f"/threads/{turn.thread_id}/continue": message,
        f"/turns/{turn.id}/decide": {"call": "1.1", "verdict": "approve", "reason": "Fine."},
        f"/turns/{turn.id}/cancel": {},
    }


def forms_to_run(client, path, turn):
    return posts(turn).keys() & re.findall(r'action="([^"]*)"', client.get(path).text)


@pytest.mark.both_modes
def test_the_inbox_lists_the_writes_that_a_person_may_approve(member, project):
    waiting(project)
    assert "asks to run deploy" not in text(member("reviewer"), "/inbox")
    client = member("operator")
    project.second_approver = True
    project.save()
    assert "asks to run deploy" in text(client, "/inbox")
    User.objects.filter(memberships__role="operator").update(username="starter")
    assert "asks to run deploy" not in text(client, "/inbox")


@pytest.mark.parametrize("role", ["viewer", "reviewer"])
def test_a_reader_sees_everything_and_can_do_nothing(member, project, role):
    turn, client = waiting(project), member(role)
    for path in ("/approvals", f"/turns/{turn.id}", f"/threads/{turn.thread_id}"):
        assert '"target": "prod"' in text(client, path)
        assert not forms_to_run(client, path, turn)
    assert b"data-action" not in client.get("/agents").content
    assert {client.post(*post).status_code for post in posts(turn).items()} == {403}
    assert [job.status for job in Job.objects.all()] == ["waiting"]


@pytest.mark.parametrize("role", ["operator", "admin"])
def test_an_operator_acts_under_their_own_name_and_only_by_post(member, project, role):
    turn, client = waiting(project), member(role)
    assert {client.get(path).status_code for path in posts(turn)} == {405}
    assert {client.post(*post).status_code for post in posts(turn).items()} == {302}
    name = f"{role}-{project.name}"
    shown = text(client, f"/turns/{turn.id}")
    assert re.search(rf"Cancelled by {name}\..*Approved by {name} at \S+Fine\.", shown)
    second = RootTurn.objects.filter(thread=turn.thread_id).exclude(id=turn.id).get()
    assert f"caller{name}" in text(client, f"/turns/{second.id}/records").partition("root turn")[2]


def test_another_project_is_out_of_reach(member):
    turn, client = waiting(new_project()), member("admin")
    assert {client.post(*post).status_code for post in posts(turn).items()} == {404}
    for path in ("/agents", "/approvals"):
        assert client.get(path, {"project": turn.project.name}).status_code == 404
    assert "Nothing waits" in text(client, "/approvals")
    assert [job.status for job in Job.objects.all()] == ["waiting"]


def test_nothing_is_open_to_those_who_may_not_read(client, member, project):
    turn = waiting(project)
    for path in ("/agents", "/approvals", *posts(turn)):
        assert client.post(path).url.startswith("/sign-in/")
    member("ingest")
    assert {client.get(path).status_code for path in ("/agents", "/approvals")} == {403}
    assert {client.post(*post).status_code for post in posts(turn).items()} == {404}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"message": " "}, "The message is empty."),
        ({"message": "a\0"}, "Null characters"),
        ({"agent": "nobody"}, "There is no agent 'nobody'"),
        ({"steps": "0"}, "Steps must be from 1"),
        ({"steps": "many"}, "whole number"),
    ],
)
def test_a_refused_turn_says_why(member, project, change, cause):
    asked = {"agent": "hand", "message": "Go."} | change
    response = member().post(f"/projects/{project.name}/turns", asked, headers=HTMX)
    assert (response.status_code, Job.objects.count()) == (409, 0)
    assert cause in response.content.decode()


def test_an_imported_thread_cannot_be_continued_or_cancelled(member, project):
    (id,) = send(project, answered()).turns
    turn, client = RootTurn.objects.get(id=id), member()
    for path in (f"/turns/{id}", f"/threads/{turn.thread_id}"):
        assert not forms_to_run(client, path, turn)
    assert {client.post(*post).status_code for post in [*posts(turn).items()][1:]} == {409}


def test_the_second_to_decide_is_told_who_was_first(member, project):
    turn, client = waiting(project), member()
    path, decision = [*posts(turn).items()][2]
    assert b"give a reason" in client.post(path, decision | {"reason": " "}).content
    approvals.decide(APP, project.id, turn.id, "1.1", "ada", False, "No. " * 200 + "Never.")
    lost = "Your decision was not recorded: ada has already rejected this call."
    assert client.post(path, decision, headers=HTMX).content.decode() == lost
    see_through(Job.objects.get(), APP, ModelChain([Queued(hand=[says("Then not.")])]))
    assert client.post(path, decision, headers=HTMX).content.decode() == lost
    assert re.search(
        r"Rejected by ada at \S+( ?No\.){200} Never", text(client, f"/turns/{turn.id}")
    )


def test_an_approval_shows_what_will_run_and_not_what_was_recorded(member, project):
    turn = waiting(project, "secret-place")
    shown = text(member(), f"/turns/{turn.id}")
    assert '"target": "secret-place" } turn started by starter' in shown
    assert 'deploy(target="withheld")' in shown


@pytest.mark.parametrize(("role", "exact"), [("operator", True), ("reviewer", False)])
def test_only_those_who_may_decide_see_a_credential(member, project, role, exact):
    turn, client = waiting(project, "postgresql://app:hunter2hunter2@db/shop"), member(role)
    for path in ("/approvals", f"/turns/{turn.id}", f"/threads/{turn.thread_id}"):
        assert ("hunter2" in text(client, path)) is exact, path


def test_arguments_are_whole_and_hide_no_character():
    hidden = "\u202e\u200b\u00a0\u3164\ufe0f\U000e0041\x7f\u2028"
    value = {f"to{hidden}": ["é שלום <b>\\u202e\n", "x" * 200_000, 10**30]}
    drawn = unmistakable.as_html(value)
    assert drawn.count("<mark ") == len(hidden)
    assert not set(hidden) & set(drawn)
    assert "é שלום &lt;b&gt;" in drawn
    assert json.loads(html.unescape(strip_tags(drawn))) == value


def test_an_approval_shows_on_the_child_that_asked_and_not_on_its_sibling(member, project):
    asks = calls(("hand", {"request": "Deploy."}), ("pair", {"request": "Think."}))
    replies = {"hand": [calls(("deploy", {"target": "prod"}))], "lead": [asks]}
    root, client = run(project, "lead", left=[says("L")], right=[says("R")], **replies), member()
    ids = {"lead": root.id} | dict(ChildTurn.objects.values_list("agent", "id"))
    pages = {agent: client.get(f"/turns/{id}").content for agent, id in ids.items()}
    assert {agent for agent, page in pages.items() if b"data-approval" in page} == {"lead", "hand"}
    client.post(f"/turns/{ids['hand']}/cancel")
    assert RootTurn.objects.get().outcome == "cancelled"


@pytest.mark.both_modes
def test_a_queued_turn_says_what_it_waits_for(member, project):
    first, client = control.start(APP, project, "starter", "hand", "One."), member()
    thread = RootTurn.objects.get().thread_id
    second = control.start(APP, project, "starter", "hand", "Two.", thread)
    assert "Waiting for a worker." in text(client, f"/turns/{first.turn}")
    assert "Waiting for an earlier turn of its thread." in text(client, f"/turns/{second.turn}")
    queue.claim(first.id)
    assert "for a worker" not in text(client, f"/threads/{thread}")


def test_each_action_shows_where_it_happened(member, project):
    replies = [calls("look", "note"), says("Half", "length"), calls("note"), says("")]
    outage = ModelError(Trouble.SLOW, "no.", retry_after=0)
    turn = run(project, message="Do edit.", hand=[*replies, outage, says("Untidy.")])
    client = member()
    order = [
        r"EditorOn the message\. Step 1",
        r"look\(\).*artifact seen\.md.*EditorChanged the result of look\. ✓ note\(\)",
        r"Step 2.*continuationYour reply was cut off.*Step 3",
        r"Step 4.*close gateThat answer was not accepted\. It is empty\. Step 5",
        r"2 attempts.*EditorChanged the reply\. Outcome",
    ]
    assert re.search(".*".join(order), text(client, f"/turns/{turn.id}"))
    page = client.get(f"/turns/{turn.id}").content.decode()
    requests = [text(client, url) for url in re.findall(r'hx-get="([^"]*/entries/[^"]*)"', page)]
    assert ["It is empty." in each for each in requests] == [False] * 4 + [True] * 2
    assert all('instructions: "Help."' in each and "Do edit." in each for each in requests)


@pytest.mark.parametrize(("model", "labelled"), [("scripted", True), ("ollama:real", False)])
def test_only_the_scripted_model_is_labelled_and_on_every_page(member, project, model, labelled):
    run(project, "pair", model=model, left=[says("L")], right=[says("R")])
    client = member()
    for path in every_page(project):
        assert ("scripted, no real model" in text(client, path)) is labelled, path


def test_every_view_of_the_demo_is_drawn_whole(member, project):
    run_demo(project)
    client = member()
    for path in ("/agents", "/approvals", *every_page(project)):
        page = client.get(path).content.decode()
        ids = re.findall(r'\sid="([^"]*)"', page)
        assert len(ids) == len(set(ids)), path
        assert not re.search(r"(?<!: )\bNone\b", words(page)), path


@pytest.mark.both_modes
def test_markup_in_a_message_an_argument_or_a_reason_stays_text(member, project):
    deploy = ("deploy", {"target": MARKUP})
    turn, client = run(project, message=MARKUP, hand=[calls(deploy, deploy)]), member()
    approvals.decide(APP, project.id, turn.id, "1.1", MARKUP, True, MARKUP)
    for path in ("/approvals", *every_page(project)):
        page = client.get(path).content.decode()
        assert "&lt;script&gt;x" in page
        assert "<script>x" not in page


def test_the_agents_page_needs_no_key_and_shows_no_secret(member, settings, monkeypatch):
    monkeypatch.setenv("AGENT_MODEL", "anthropic:large")
    monkeypatch.setenv("AGENT_MODEL_FALLBACK", "openai:small")
    settings.AGENT_WRITES = False
    shown = text(member(), "/agents")
    for part in (
        "anthropic:large then openai:small",
        "switched off",
        "read look look Looks <b>around</b>. write note note guarded write deploy",
        "5 steps, 500,000 tokens, 2 h, 3 levels of delegation Delegates to hand",
        "Stages, side by side left",
        "files Its tools are guarded writes, except the reads read_file.",
        "EditorHas a word to say at every hook.",
    ):
        assert part in shown
    assert "hush" not in shown


def test_agents_that_cannot_be_loaded_are_explained_and_break_no_page(member, project, settings):
    turn, client = waiting(project), member()
    settings.AGENTS = "nowhere:APP"
    assert "STUDIO_AGENTS=nowhere:APP cannot be loaded" in text(client, "/agents")
    assert "Waiting for approval" in text(client, f"/turns/{turn.id}")
    assert [client.post(*post).status_code for post in posts(turn).items()] == [409, 409, 409, 302]
