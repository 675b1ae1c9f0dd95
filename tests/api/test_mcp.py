"""The official client against a live server, and the replies' limits through Django's."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from studio.accounts.credentials import issue_token
from tests.records import answered, fixture, long_turn, new_project, send, turns_of


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_coding_agent_debugs_a_failed_turn(sender, mode):
    sender.send(fixture("a2a/25-*/session-1.json"))
    healthy = sender.send(fixture("adk/10-*/session-1.json")).rpartition("/")[2]

    async def debug():
        http = httpx2.AsyncClient(headers=sender.headers, trust_env=False, timeout=30)
        transport = streamable_http_client(f"{sender.studio.url}/mcp", http_client=http)
        async with http, Client(transport, mode=mode) as client:

            async def call(name, **arguments):
                return json.loads((await client.call_tool(name, arguments)).content[0].text)

            tools = (await client.list_tools()).tools
            assert len(tools) == 5
            assert all(tool.annotations.read_only_hint for tool in tools)
            causes = (await call("list_causes"))["causes"]
            cause = next(each for each in causes if each["kind"] == "model_error")
            (found,) = (await call("search_turns", query=f"cause:{cause['fingerprint']}"))["turns"]
            verdict = (await call("get_turn", turn=found["id"]))["verdict"]
            assert verdict["headline"] == "The turn failed in pest_expert, at step 2."
            seen = await call("get_step_request", turn=verdict["turn"], step=verdict["step"])
            assert (seen["reconstructed"], seen["messages"][-1]["role"]) == (True, "tool")
            compared = await call("compare_turns", a=found["id"], b=healthy)
            assert (compared["a"]["outcome"], compared["b"]["outcome"]) == ("failed", "completed")

    with ThreadPoolExecutor() as pool:
        pool.submit(asyncio.run, debug()).result()


@pytest.fixture
def call(client, project):
    token = issue_token(project, "coder", "viewer")
    headers = {"Authorization": f"Bearer {token}", "Accept": "application/json, text/event-stream"}

    def ask(name, **arguments):
        params = {"name": name, "arguments": arguments}
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        reply = client.post("/mcp", body, "application/json", headers=headers).json()
        if not (result := reply.get("result")):
            return reply["error"]["code"]
        text = result["content"][0]["text"]
        return text if result.get("isError") else json.loads(text)

    return ask


def test_replies_are_paged_and_say_where_they_are_cut(call, project):
    send(project, long_turn(24).uses(("read", {})).gets({"page": "word " * 1000}).replies("Done."))
    id = turns_of(project)[0]["id"]
    first = call("get_turn", turn=id)
    assert (first["total"], first["next"], "cut" in first) == (26, 21, False)
    last = call("get_turn", turn=id, start=21)
    assert "next" not in last
    assert last["outline"][4]["calls"][0]["result"].endswith("[4411 more characters]")
    assert last["cut"].startswith("1 of its values")
    assert "cut" not in call("get_turn", turn=id, start=21, max_chars=6000)
    seen = call("get_step_request", turn=id, step=3, limit=4)
    assert (seen["total"], seen["next"], seen["not_recorded"]) == (5, 5, ["instructions", "tools"])
    changed = call("get_step_request", turn=id, step=3, show="changes", limit=2)
    assert (changed["total"], changed["next"]) == (3, 3)
    assert changed["messages"][0] == {"change": "kept", "count": 3}


def test_a_mistake_is_named_and_another_projects_turn_is_not_found(call):
    send(other := new_project(), answered())
    assert (
        call("get_turn", turn=turns_of(other)[0]["id"]) == "this project has no turn with that id"
    )
    assert call("search_turns", query="checkout") == {"turns": []}
    assert call("get_turn").startswith("Bad arguments. turn")
    assert call("search_turns", since="yesterday").startswith("Bad arguments. since")
    assert "not a cursor" in call("search_turns", cursor="x")
    assert call("erase") == -32602
