"""Search terms, cursors, forms and bodies on every route, and the two protocols."""

import json
import re
from urllib.parse import quote, urlencode

import pytest

from tests.a2a.callers import Caller, message
from tests.accounts import test_routes
from tests.accounts.test_routes import OVER_HTTP, rolled_back, stage  # noqa: F401
from tests.limits.mutations import NUMBERS, TEXTS, fuzzing, mutated
from tests.limits.visits import body_of
from turns.store.searching import terms

# Registering a remote agent calls its address, and a password is slow to hash.
ROUTES = [route for route in OVER_HTTP if not re.search("remote-agents$|password", route.pattern)]
PARAMETERS = """a action after against against_step agent as at b before case claims cursor entries
from id limit message model name outcome part period person q queue set since skip state step
through tool turn type until view""".split()  # noqa: SIM905
PIECES = [f"{field}:" for field in terms.FIELDS] + [
    *'""  *%_\\\'()-^:&|!',
    "OR",
    "NEAR(",
    "kumquat",
]
CURSORS = ["1.1", "1-a", "9" * 19 + "-" + "f" * 16, "1_a", "1:a", "-1.a", "9" * 30 + ".a", "1.\0"]
INTERNAL_ERROR = -32603


def odd_text(random):
    query = "".join(random.choices(PIECES + TEXTS[:18], k=random.randrange(8)))
    return str(random.choice([query, *map(random.choice, (TEXTS, NUMBERS, CURSORS))]))[:9000]


def in_url(text):
    return quote(text, safe="", errors="surrogatepass")


def pairs(given):
    return urlencode(given, doseq=True, errors="surrogatepass")


def attempted(stage, route, random):  # noqa: F811
    """The route's own good request, with one of its parts changed."""
    path, query, data = stage.parts_of(route)
    body = json.dumps(data).encode() if route.by == "token" else None
    match random.randrange(5):
        case 0:
            steps = path.split("/")
            steps[random.randrange(1, len(steps))] = in_url(odd_text(random))
            path = "/".join(steps)
        case 1 | 2 | 3 if body and data:
            body = mutated(body, random)
        case 1 | 2 | 3 if data:
            data = data | {random.choice(list(data)): odd_text(random)}
        case _:
            for name in [*random.sample(PARAMETERS, 3), random.choice(["q", "cursor", "after"])]:
                query = query | {name: odd_text(random)} if random.random() < 0.6 else query
    kind = "application/json" if body else "application/x-www-form-urlencoded"
    caller = test_routes.Caller("token" if route.by == "token" else "cookie", "admin")
    stage.client.cookies.clear()
    address, sent = f"{path}?{pairs(query)}", body or pairs(data)
    headers = route.headers | stage.callers[caller]
    return stage.client.generic(route.method, address, sent, kind, headers=headers)


@pytest.mark.both_modes
@fuzzing(quick=30, long=3000)
def test_every_route(fuzz, db, stage):  # noqa: F811
    @fuzz
    def attempt(random):
        with rolled_back():
            response = attempted(stage, route := random.choice(ROUTES), random)
            body_of(response)
        assert response.status_code < 500, route


@pytest.mark.both_modes
@fuzzing(quick=30, long=3000)
def test_search_terms_and_cursors(fuzz, db, stage):  # noqa: F811
    headers = stage.callers[test_routes.Caller("token", "viewer")]

    @fuzz
    def attempt(random):
        path = random.choice(["turns", "turns", "suggestions", "review/queue", "audit"])
        query = pairs({random.choice(["q", "q", "cursor"]): odd_text(random)})
        response = stage.client.get(f"/api/v1/{path}?{query}", headers=headers)
        assert response.status_code in (200, 422)


@fuzzing(quick=10, long=1000)
def test_a2a_and_mcp(fuzz, sender):
    agent, tools = Caller(sender, "ops"), Caller(sender, "")
    tools.url = f"{sender.studio.url}/mcp"
    task = agent.send(message("Hello."))
    id, asked = task["id"], message("Hello.", {"some": ["data"]}, contextId=task["contextId"])
    decision = message({"call": "1.1", "approved": True, "reason": "Yes."}, taskId=id)
    older = {"kind": "message", "messageId": "m", "role": "user"}
    older["parts"] = [{"kind": "text", "text": "Hi."}, {"kind": "data", "data": {"a": 1}}]
    at_once = {"returnImmediately": True, "historyLength": 1}
    listing = {"pageSize": 1, "pageToken": "1", "statusTimestampAfter": "2026-01-01T00:00:00Z"}
    calls = [
        (agent, "SendMessage", {"message": asked, "configuration": at_once}),
        (agent, "SendMessage", {"message": decision}),
        (agent, "message/send", {"message": older, "configuration": {"blocking": False}}),
        (agent, "SendStreamingMessage", {"message": asked}),
        (agent, "message/stream", {"message": older}),
        (agent, "tasks/cancel", {"id": id, "metadata": {"a": 1}}),
        (agent, "GetTask", {"id": id, "historyLength": 1}),
        (agent, "tasks/get", {"id": id, "historyLength": 1}),
        (agent, "SubscribeToTask", {"id": id}),
        (agent, "CancelTask", {"id": id}),
        (agent, "ListTasks", listing | {"contextId": task["contextId"]}),
        *(
            (tools, "tools/call", {"name": name, "arguments": arguments | {"limit": 2}})
            for name, arguments in {
                "search_turns": {"query": "Hello", "cursor": ""},
                "get_turn": {"turn": id, "start": 1, "max_chars": 100},
                "get_step_request": {"turn": id, "step": 1},
                "compare_turns": {"a": id, "b": id},
            }.items()
        ),
    ]

    @fuzz
    def attempt(random):
        caller, method, params = random.choice(calls)
        good = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        headers = {"Accept": "application/json", "Content-Type": "application/json"}
        headers["A2A-Version"] = "0.3" if "/" in method else "1.0"
        response = caller.post(content=(body := mutated(good.encode(), random)), headers=headers)
        assert response.status_code < 500, body[:1000]
        assert not re.search(f'"code": ?{INTERNAL_ERROR}', response.text), (
            body[:600],
            response.text,
        )
        assert "Traceback" not in sender.studio.log
