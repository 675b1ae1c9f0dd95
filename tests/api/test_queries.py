import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from studio.accounts.credentials import issue_token
from studio.accounts.models import Role
from tests.records import answered, long_turn, send, session
from turns.models import Turn


@pytest.mark.parametrize("query", ["", "?outcome=completed"])
def test_a_list_takes_a_query_for_the_token_and_one_for_the_turns(
    client, project, django_assert_num_queries, query
):
    send(project, *(answered() for _ in range(3)))
    headers = {"Authorization": f"Bearer {issue_token(project, 'reader', Role.VIEWER)}"}
    with django_assert_num_queries(2):
        assert len(client.get(f"/api/v1/turns{query}", headers=headers).json()["items"]) == 3


@pytest.fixture
def queries(client, project):
    """Counts those of one request, on a thread of some turns with as many steps in its last."""
    token = issue_token(project, "reader", Role.OPERATOR)
    headers = {"Authorization": f"Bearer {token}", "Accept": "application/json"}

    def count(size, method, path, body=lambda ids: ""):
        made = session()
        for number in range(size):
            made.asks(f"Question {number}.").replies("Yes.")
        made.asks("Survey everything.")
        for number in range(size):
            made.uses(("probe", {"number": number})).gets({"found": number})
        send(project, made.replies("Done."))
        turn = Turn.objects.get(project=project, invocation=made.invocation)
        (other,) = send(project, long_turn(size)).turns
        ids = {"turn": turn.id, "thread": turn.thread_id, "other": other, "step": size}
        with CaptureQueriesContext(connection) as captured:
            response = getattr(client, method)(
                path.format(**ids), body(ids), content_type="application/json", headers=headers
            )
        assert response.status_code == 200
        assert b'"isError":true' not in response.content
        return len(captured)

    return count


@pytest.mark.parametrize(
    "route",
    [
        "get turns/{turn}",
        "get turns/{turn}/steps/{step}/request",
        "get turns/{turn}/steps/{step}/changes",
        "get turns/{turn}/fork/plan",
        "get turns/{turn}/review",
        "get compare?a={turn}&b={other}",
        "get threads/{thread}/growth",
        "get threads/{thread}/bundle",
        "post turns/{turn}/verify",
    ],
)
def test_a_route_takes_no_more_queries_for_more_turns_and_steps(queries, route):
    method, path = route.split()
    assert queries(3, method, f"/api/v1/{path}") >= queries(20, method, f"/api/v1/{path}")


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("search_turns", lambda ids: {"query": "question"}),
        ("get_turn", lambda ids: {"turn": ids["turn"]}),
        ("get_step_request", lambda ids: {"turn": ids["turn"], "step": ids["step"]}),
    ],
)
def test_an_mcp_tool_takes_no_more_queries_for_more_turns_and_steps(queries, tool, arguments):
    def call(ids):
        params = {"name": tool, "arguments": arguments(ids)}
        return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}

    assert queries(3, "post", "/mcp", call) >= queries(20, "post", "/mcp", call)
