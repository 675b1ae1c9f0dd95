"""Forks, through the JSON API and a model that the test scripts."""

import json

import pytest

from studio.accounts.credentials import issue_token
from tests.model_server import ModelServer
from tests.records import CASES, expected, fixture, new_project, send, session, turns_of
from tests.runs import Queued, calls, says
from turns.examples.ops.agents import APP as OPS
from turns.jobs import queue
from turns.jobs.execute import execute
from turns.jobs.foreground import run_here, see_through
from turns.jobs.forks.edits import Edit, Edits
from turns.jobs.forks.plan import last_step, plan
from turns.jobs.forks.start import start
from turns.jobs.setup import configured_app
from turns.models import Act, ChildTurn, Entry, Job, RootTurn, Turn
from turns.review import approvals
from turns.runner.agents import Agent, App
from turns.runner.chain import ModelChain
from turns.runner.endings import Refused
from turns.runner.tools import Context, guarded, tool
from turns.runner.transcript import ModelMessage, ToolMessage
from turns.store import forks
from turns.store.export import export
from turns.store.rebuild import rebuild

pytestmark = pytest.mark.django_db(transaction=True)

SECRET = "Zx9Qw8Er7Ty6Ui5Op4As"
RAN = []


def look(context: Context, at: str = "", password: str = "") -> str:
    RAN.append(f"look {at}{password}")
    before, context.state["last"] = context.state.get("last"), at
    return f"look {len(RAN)} after {before}{password and ' as ' + password}"


def note(text: str) -> str:
    RAN.append(f"note {text}")
    return "noted"


def deploy(to: str) -> str:
    RAN.append(f"deploy {to}")
    return "deployed"


HAND = Agent("hand", "Help.", tools=[tool(look), tool(note, writes=True), guarded(deploy)])
APP = App("tests", [HAND, Agent("lead", "Lead.", children=[HAND])])
LOOK_A, LOOK_B = (calls(("look", {"at": at})) for at in "ab")


@pytest.fixture(autouse=True)
def application(settings, monkeypatch):
    settings.AGENTS, settings.HAS_WORKERS = f"{__name__}:APP", False
    for name in ("AGENT_MODEL", "AGENT_MODEL_FALLBACK", "AGENT_MODEL_CHOICES"):
        monkeypatch.delenv(name, raising=False)
    RAN.clear()
    configured_app.cache_clear()
    yield
    configured_app.cache_clear()


@pytest.fixture
def api(client, project):
    headers = {"Authorization": f"Bearer {issue_token(project, 'forker', 'operator')}"}

    def ask(path, body=None, status=None):
        method = client.get if body is None else client.post
        answer = method(
            f"/api/v1/turns/{path}", body, content_type="application/json", headers=headers
        )
        assert answer.status_code == status or (answer.status_code < 300 and not status), (
            answer.text
        )
        return answer.json() if answer.content else None

    return ask


def original(project, agent="hand", message="Go.", **replies):
    return run_here(APP, ModelChain([Queued(**replies)]), project, "asker", agent, message)


def imported(project, file):
    return next(iter(send(project, file).turns))


def go_on(id, **replies):
    """Runs a fork until it settles or waits. Returns the requests that its model got."""
    see_through(Job.objects.get(turn=id), APP, ModelChain([model := Queued(**replies)]))
    return model.requests


def sources(id):
    found = Turn.objects.get(id=id).tool_calls.order_by("position")
    return ["replayed" if c.record.replayed else c.record.supplier or c.status for c in found]


@pytest.mark.both_modes
def test_a_corrected_result_completes_an_imported_turn_and_leaves_it_untouched(project, api):
    id = imported(project, fixture("adk/05-tool-raises/session-1.json"))
    entries = Entry.objects.filter(turn=id).exclude(format="act").values_list("number", "payload")
    before, sealed = api(id), list(entries.all())
    planned = api(f"{id}/fork/plan")
    assert (planned["step"], planned["registered"]) == (2, False)
    fix = {"index": len(planned["messages"]) - 1, "value": {"log": "Fuse blown."}}
    fork = api(f"{id}/forks", {"messages": [fix], "instructions": "Be brief."})
    again = calls(("read_pump_log", {"pump": "P2"}))
    first, _ = go_on(fork["id"], keeper=[again, says("A fuse blew.")])
    assert (first.instructions, first.messages[-1].failed) == ("Be brief.", False)
    assert first.messages[-1].value == fix["value"]
    assert [(t.name, t.parameters["properties"]) for t in first.tools] == [
        ("read_pump_log", {"pump": {"type": "string"}})
    ]
    after = api(fork["id"])
    assert (after["outcome"], after["input"]) == ("completed", before["input"])
    assert after["tool_calls"][0]["result"] == fix["value"]
    assert after["thread"] != before["thread"]
    assert (api(id), list(entries.all())) == (before, sealed)
    list(rebuild(project.id))
    assert api(f"{fork['id']}/fork")["origin"] == {"turn": id, "step": 2}
    link = {"id": fork["id"], "turn": id, "step": 2, "by": "token forker"}
    assert api(f"{id}/fork")["forks"] == [link]


def test_matching_calls_are_replayed_in_order_and_others_run_on_the_state_of_then(project, api):
    id = original(project, hand=[LOOK_A, LOOK_A, LOOK_A, calls(("look", {"at": "z"})), says("So.")])
    fork = api(f"{id}/forks", {"step": 2})["id"]
    go_on(fork, hand=[LOOK_A, LOOK_A, LOOK_A, LOOK_B, says("Again.")])
    results = [call["result"] for call in api(fork)["tool_calls"]]
    assert results == ["look 2 after a", "look 3 after a", "look 3 after a", "look 5 after a"]
    assert (sources(fork), RAN[4:]) == ([*["replayed"] * 3, "ok"], ["look b"])


def test_no_write_is_carried_out_again_without_a_new_approval(project, api):
    writes = calls(("note", {"text": "x"}), ("deploy", {"to": "prod"}))
    id = original(project, hand=[writes])
    approvals.decide(APP, project.id, id, "1.2", "operator-a", True, "Agreed.")
    go_on(id, hand=[says("Done.")])
    fork = api(f"{id}/forks", {"step": 1})["id"]
    go_on(fork, hand=[writes, calls(("note", {"text": "y"}))])
    assert (api(fork)["outcome"], RAN) == ("waiting", ["note x", "deploy prod"])
    assert not Act.objects.filter(root=fork, action="wrote").exists()
    assert [call["approved"] for call in api(fork)["tool_calls"]] == [None] * 3
    approvals.decide(APP, project.id, fork, "2.1", "operator-a", True, "Agreed.")
    go_on(fork, hand=[says("Done.")])
    assert (sources(fork), RAN[2:]) == (["replayed", "replayed", "ok"], ["note y"])


def test_a_write_that_the_original_never_ran_is_asked_for_anew(project, api):
    id = original(project, hand=[calls(("deploy", {"to": "prod"}))])
    fork = api(f"{id}/forks", {})["id"]
    go_on(fork)
    approvals.decide(APP, project.id, fork, "0.1", "operator-a", True, "Agreed.")
    (request,) = go_on(fork, hand=[says("Done.")])
    assert (request.messages[-1].value, api(id)["outcome"]) == ("deployed", "waiting")
    approvals.decide(APP, project.id, id, "1.1", "operator-a", False, "No.")
    go_on(id, hand=[says("Not done.")])
    go_on(fork := api(f"{id}/forks", {"step": 1})["id"], hand=[calls(("deploy", {"to": "prod"}))])
    assert (api(fork)["outcome"], RAN) == ("waiting", ["deploy prod"])


def test_an_imported_namesake_waits_for_results_and_so_does_its_forks_fork(project, api):
    made = session(agent="hand").asks("Go.").uses(("look", {"at": "a"})).gets({"n": 1})
    id = imported(project, made.document() | {"appName": APP.name})
    go_on(fork := api(f"{id}/forks", {})["id"], hand=[LOOK_B])
    (need,) = api(f"{fork}/fork")["needs"]
    assert (need["tool"], need["needs"], api(fork)["outcome"]) == ("look", "result", "waiting")
    api(f"{fork}/supplies", {"call": need["call"]}, 422)
    api(f"{fork}/supplies", given := {"call": need["call"], "result": None})
    api(f"{fork}/supplies", given, 409)
    go_on(fork, hand=[says("Seen.")])
    assert (api(fork)["outcome"], sources(fork)) == ("completed", ["token forker"])
    assert Act.objects.get(root=fork, action="supplied").actor == "token forker"
    go_on(second := api(f"{fork}/forks", {"step": 1})["id"], hand=[calls("look")])
    api(f"{second}/cancel", {})
    assert (api(second)["tool_calls"][0]["error_code"], RAN) == ("NOT_RUN", [])
    go_on(api(f"{id}/forks", {"use_namesake": True})["id"], hand=[LOOK_B, says("Seen.")])
    assert RAN == ["look b"]


def test_a_fork_that_waits_is_listed_for_those_who_can_answer_it(project, api, member):
    id = imported(project, session(agent="hand").asks("Go.").uses(("look", {})).gets({}))
    go_on(fork := api(f"{id}/forks", {})["id"], hand=[LOOK_B])
    client = member("operator")
    shown = client.get("/approvals")
    assert ("Give the result" in shown.text, shown.context["approval_count"]()) == (True, 1)
    assert fork in client.get("/inbox").text
    assert fork not in member("reviewer").get("/inbox").text
    bearer = {"Authorization": f"Bearer {issue_token(project, 'reader', 'viewer')}"}
    (need,) = client.get("/api/v1/approvals", headers=bearer).json()["needs"]
    assert need == api(f"{fork}/fork")["needs"][0] | {"turn": fork}
    api(f"{fork}/supplies", {"call": need["call"], "result": 1})
    assert fork not in client.get("/approvals").text


def test_an_imported_copy_of_a_run_is_not_taken_for_the_registered_agent(project):
    id = original(project, hand=[says("Done.")])
    lines = b"".join(export(Turn.objects.filter(id=id)))
    copy = Turn.objects.get(id=imported(new_project(), lines))
    assert (plan(APP, Turn.objects.get(id=id)).path, plan(APP, copy).path) == (["hand"], [])


def test_a_child_forks_into_a_root_turn_and_a_new_child_replays_the_old_ones_calls(project, api):
    def ask(words):
        return calls(("hand", {"request": words}))

    id = original(project, "lead", lead=[ask("Look."), says("So.")], hand=[LOOK_A, says("Seen.")])
    child = ChildTurn.objects.get(root=id).id
    go_on(fork := api(f"{child}/forks", {"step": 2})["id"], hand=[LOOK_B, says("Both.")])
    assert (api(fork)["input"], api(fork)["output"], RAN) == (
        "Look.",
        "Both.",
        ["look a", "look b"],
    )
    assert [link["turn"] for link in api(f"{id}/fork")["forks"]] == [child]
    fork = api(f"{id}/forks", {"step": 1})["id"]
    go_on(fork, lead=[ask("Look."), ask("Look well."), says("So.")], hand=[LOOK_A, says("Seen.")])
    assert sources(fork) == ["replayed", "ok"]
    assert (sources(ChildTurn.objects.get(root=fork).id), len(RAN)) == (["replayed"], 2)


def test_a_tool_never_gets_a_mask_and_the_value_given_for_it_stays_off_the_record(project, api):
    id = original(project, message=f"Use password={SECRET}", hand=[says("No.")])
    fork = api(f"{id}/forks", {})["id"]
    go_on(fork, hand=[calls(("look", {"password": "[masked]"}))])
    (need,) = api(f"{fork}/fork")["needs"]
    assert (need["masks"], RAN) == (["[masked]"], [])
    api(f"{fork}/supplies", {"call": "1.1", "values": [SECRET, "more"]}, 409)
    api(f"{fork}/supplies", {"call": "1.1", "values": [SECRET]})
    go_on(fork, hand=[says(f"It is {SECRET}.")])
    assert (RAN, api(fork)["output"]) == ([f"look {SECRET}"], "It is [masked].")
    assert SECRET.encode() not in b"".join(export(Turn.objects.filter(id=fork)))


def test_a_stage_keeps_its_pin_and_the_policies_see_the_edits(project):
    chain = ModelChain([OPS.script])
    id = run_here(OPS, chain, project, "asker", "triage", "Triage INC-1041.")
    with pytest.raises(Refused, match="fork one of its child turns"):
        plan(OPS, Turn.objects.get(id=id))
    stage = plan(OPS, ChildTurn.objects.get(root=id, agent="plan"), 2)
    job = start(OPS, stage, Edits(messages={2: Edit("Ask a@example.com")}), "asker")
    model = Queued(plan=[calls(("get_incident", {"incident_id": "INC-1042"})), says("No.")])
    see_through(job, OPS, ModelChain([model]))
    edited, _, refused = model.requests[-1].messages[2:]
    assert (edited.value, "is held to" in refused.value["error"]) == ("Ask [email]", True)
    see_through(start(OPS, stage, Edits(messages={2: Edit(7)}), "asker"), OPS, chain)
    assert "cannot read these results" in turns_of(project)[-1]["output"]


def test_the_script_does_not_play_an_agent_that_it_was_not_written_for(project):
    id = imported(project, session(agent="ops").asks("Restart checkout.").replies("No."))
    job = start(OPS, plan(OPS, Turn.objects.get(id=id)), Edits(), "asker")
    see_through(job, OPS, ModelChain([OPS.script]))
    (step,) = turns_of(project)[-1]["steps"]
    assert (step["model"], "No model has read" in step["text"]) == ("scripted", True)


def test_the_recorded_model_is_the_default_only_where_it_can_be_picked(project, api, monkeypatch):
    chain = ModelChain([Queued("ollama:small", hand=[says("Done.")])])
    id = run_here(APP, chain, project, "asker", "hand", "Go.")
    monkeypatch.setenv("AGENT_MODEL", "ollama:large")
    assert api(f"{id}/fork/plan")["model"] == ""
    monkeypatch.setenv("AGENT_MODEL_CHOICES", "ollama:tiny, ollama:small")
    assert api(f"{id}/fork/plan")["model"] == "ollama:small"


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"step": 3}, "from step 1 to 2"),
        ({"step": 2}, "add a message"),
        ({"model": "openai:any"}, "cannot be picked"),
        ({"messages": [{"index": 1, "value": "x"}]}, "no message 1"),
        ({"messages": [{"index": 0, "value": {}}]}, "takes text"),
        ({"messages": [{"index": 0, "value": " "}]}, "would be empty"),
        ({"instructions": "x" * 100_001}, "over 100,000"),
        ({"instruction": "x"}, "instruction"),
        ({"steps": 0}, "from 1"),
    ],
)
def test_a_bad_fork_names_its_cause_and_leaves_nothing(project, api, asked, cause):
    id = original(project, hand=[says("Done.")])
    assert cause in api(f"{id}/forks", asked, 422)["detail"]
    assert not (Job.objects.exists() or forks.forks_of([id]))


@pytest.mark.both_modes
def test_any_text_can_be_an_edit(project, api):
    id, odd = original(project, hand=[LOOK_A, says("Done.")]), "a\0\ud800"
    edits = [{"index": 0, "value": odd}, {"index": 2, "value": {"\0": ["\0"]}}]
    fork = api(f"{id}/forks", json.dumps({"messages": edits, "instructions": odd}))["id"]
    go_on(fork, hand=[says("Fine.")])
    assert (api(fork)["input"], api(fork)["output"]) == ("a\0?", "Fine.")


def test_a_turn_without_content_is_refused(project, api):
    id = imported(project, fixture("otlp/pydantic-content-off/01.otlp.pb"))
    assert "content capture" in api(f"{id}/forks", {}, 422)["detail"]


def test_every_step_of_the_corpus_gives_a_conversation_that_a_provider_accepts(project):
    for case in CASES[::8]:
        send(project, *((case / name).read_bytes() for name in expected(case)["files"]))
    planned = 0
    for turn in [*RootTurn.objects.all(), *ChildTurn.objects.all()]:
        for step in range(1, last_step(turn) + 1):
            try:
                messages = plan(APP, turn, step).messages
            except Refused:
                assert not (turn.record.input and turn.record.steps)
                continue
            planned += 1
            asked = [c.id for m in messages if isinstance(m, ModelMessage) for c in m.calls]
            assert asked == [m.id for m in messages if isinstance(m, ToolMessage)]
    assert planned > 40


def test_a_worker_asks_the_picked_model_and_no_other(project, api, monkeypatch):
    id = original(project, hand=[says("Done.")])
    with ModelServer("Other.") as server:
        for name, value in server.environ(AGENT_MODEL_CHOICES="ollama:small").items():
            monkeypatch.setenv(name, value)
        picked, dropped = (api(f"{id}/forks", {"model": "ollama:small"})["id"] for _ in range(2))
        execute(queue.claim(Job.objects.get(turn=picked).id))
        monkeypatch.delenv("AGENT_MODEL_CHOICES")
        execute(queue.claim(Job.objects.get(turn=dropped).id))
    assert [request.body["model"] for request in server.requests] == ["small"]
    assert (api(picked)["output"], api(dropped)["error_code"]) == ("Other.", "MISCONFIGURED")


def test_masked_state_is_unset_unless_it_is_given(project, api):
    id = original(project, hand=[calls(("look", {"at": f"password={SECRET}"})), says("Done.")])
    assert api(f"{id}/fork/plan")["masked_state"] == ["last"]
    for state, found in (({}, "after None"), ({"last": "given"}, "after given")):
        go_on(fork := api(f"{id}/forks", {"state": state})["id"], hand=[LOOK_B, says("So.")])
        assert api(fork)["tool_calls"][0]["result"].endswith(found)
