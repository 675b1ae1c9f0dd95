"""Turns as jobs: through the API, a real Celery worker, and a model over HTTP."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.model_server import Reply
from tests.privacy.scanning import unpacked
from tests.services import eventually
from tests.studios import Sender

pytestmark = pytest.mark.both_modes

SECRET = "Zx9Qw8Er7Ty6Ui5Op4As"
LOOK, DEPLOY = Reply(calls=[("look", {})]), Reply(calls=[("deploy", {})])
DELEGATE = Reply(calls=[("hand", {"request": "Do it."})])
NEVER = Reply(delay=600)


def statuses(turn):
    return [call["status"] for call in turn["tool_calls"]]


def test_one_worker_runs_a_delegation_and_a_threads_turns_in_order(crew):
    crew.model.queue(Reply(calls=DELEGATE.calls, delay=0.3), LOOK, "Seen.", "One.", "Two.")
    first = crew.start("First.", "lead")
    second = crew.start("Second.", "lead", thread=first["thread"])
    assert (crew.until(second)["output"], second["thread"]) == ("Two.", first["thread"])
    turn = crew.turn(first)
    assert (turn["output"], turn["caller"], turn["budget"]["steps"]) == ("One.", "token tests", 12)
    assert [(c["agent"], c["outcome"], statuses(c)) for c in turn["children"]] == [
        ("hand", "completed", ["ok"])
    ]
    said = [message["content"] for message in crew.model.requests[-1].body["messages"]]
    assert (said[1], said[-2:]) == ("First.", ["One.", "Second."])


def test_what_runs_is_real_and_what_is_stored_is_masked(crew):
    given = {"password": SECRET}
    crew.model.queue(Reply(calls=[("look", given), ("deploy", given)]), "Done.", LOOK, "Again.")
    started = crew.start(f"Use password={SECRET}")
    assert crew.until(started)["outcome"] == "waiting"
    token = crew.studio.output("token", "v", "--project", crew.operator.name, "--role", "viewer")
    viewer = Sender(crew.studio, crew.operator.name, token)
    shown = [who.request("GET", "approvals").json()["items"][0] for who in (crew.operator, viewer)]
    assert [each["arguments"] for each in shown] == [
        {"seconds": 0, "password": password} for password in (SECRET, "[masked]")
    ]
    assert crew.decide().status_code == 204
    later = crew.until(crew.start(thread=started["thread"]))
    assert (crew.ran(f"deploy{SECRET}"), later["tool_calls"][0]["result"]) == (1, "20 characters")
    assert SECRET not in crew.studio.output("export", "--project", crew.operator.name)
    files = (crew.studio.folder / "home").iterdir()
    assert not any(SECRET.encode() in unpacked(file.read_bytes()) for file in files)


def test_a_token_cannot_approve_its_own_write_and_two_deciders_give_one_decision(crew):
    crew.model.queue(DEPLOY, "Free.", "Over.")
    waiting = crew.until(started := crew.start())
    assert crew.until(crew.start())["output"] == "Free."
    assert (waiting["outcome"], crew.decide(by=crew.operator).status_code) == ("waiting", 403)

    def decide(approved):
        decision = {"call": "1.1", "approved": approved, "reason": "Mine."}
        return crew.other.request("POST", f"turns/{started['id']}/decisions", json=decision)

    with ThreadPoolExecutor() as pool:
        codes = [answer.status_code for answer in pool.map(decide, [True, False] * 3)]
    assert sorted(codes) == [204, *[409] * 5]
    approved = codes.index(204) % 2 == 0
    assert statuses(crew.until(started)) == ["ok" if approved else "rejected"]
    assert crew.ran("deploy") == approved
    export = crew.studio.output("export", started["id"], "--project", crew.operator.name)
    events = [e for line in export.splitlines() for e in json.loads(line)["record"]["events"]]
    (decision,) = (json.loads(e["detail"]["text"]) for e in events if e["type"] == "Decision")
    call = {"tool": "deploy", "arguments": {"seconds": 0, "password": ""}}
    assert decision == {"by": "token other", "reason": "Mine.", **call}


def test_cancel_reaches_a_child_in_the_middle_of_a_request(crew):
    crew.model.queue(DELEGATE, NEVER, "Still here.")
    started = crew.start(agent="lead")
    request = crew.model.wait_for(2)
    eventually(lambda: crew.turn(started)["children"])
    assert crew.other.request("POST", f"turns/{started['id']}/cancel").status_code == 204
    turn = crew.turn(started)
    assert (turn["outcome"], turn["children"][0]["outcome"]) == ("cancelled", "cancelled")
    assert (statuses(turn), turn["error_message"]) == (["error"], "Cancelled by token other.")
    assert request.hung_up.wait(10)
    assert crew.other.request("POST", f"turns/{started['id']}/cancel").status_code == 409
    assert crew.until(crew.start(agent="lead", thread=turn["thread"]))["outcome"] == "completed"
    assert crew.turn(started) == turn


def test_a_start_that_is_repeated_with_its_key_gives_the_same_turn(crew):
    crew.model.queue("One.", "Two.", "Three.")
    with ThreadPoolExecutor() as pool:
        repeats = list(pool.map(lambda _: crew.start(key="first"), range(4)))
    turns = [crew.until(repeats[0]), crew.start(key="first")]
    assert len({turn["id"] for turn in [*repeats, *turns]}) == 1
    others = [crew.start(key="second"), crew.start("Another message.", key="first")]
    assert {crew.until(turn)["output"] for turn in others} == {"Two.", "Three."}


def test_run_works_beside_a_server_and_exits_by_the_outcome(crew):
    crew.model.queue(LOOK, "Fine.", LOOK, DEPLOY)
    project = ("--project", crew.operator.name)
    assert crew.studio.output("run", "hand", "Go.", *project) == "Fine."
    spent = crew.studio.run("run", "hand", "Go.", "--steps", 1, "--json", *project)
    assert (spent.returncode, json.loads(spent.stdout)["outcome"]) == (1, "budget_exhausted")
    waiting = crew.studio.run("run", "hand", "Go.", *project)
    assert (waiting.returncode, 'deploy {"seconds":0' in waiting.stderr) == (1, True)
    crew.model.queue("Deployed.")
    crew.decide()
    eventually(lambda: crew.ran("deploy") and len(crew.model.requests) == 5)


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"agent": "nobody"}, "the agents are: hand, lead"),
        ({"message": " "}, "empty"),
        ({"steps": 0}, "from 1"),
        ({"thread": "elsewhere\0\ud800"}, "no thread"),
    ],
)
def test_a_bad_start_names_its_cause(crew, asked, cause):
    body = json.dumps({"agent": "hand", "message": "x"} | asked)
    answer = crew.operator.request("POST", "turns", content=body)
    assert (answer.status_code, cause in answer.json()["detail"]) == (422, True)
