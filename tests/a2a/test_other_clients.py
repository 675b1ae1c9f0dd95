"""The A2A server, as the official 0.3 client and ADK's remote agent see it."""

import asyncio
import json
import subprocess
from pathlib import Path

import httpx
import pytest
from google.adk.agents.remote_a2a_agent import RemoteA2aAgent
from google.adk.plugins import BasePlugin
from google.genai import types

from tests.a2a.callers import Caller, another
from tests.client.adk_agents import Chat

OLDER_PYTHON = Path(__file__).parents[2] / ".venv/a2a-0.3/bin/python"


@pytest.fixture(scope="module")
def trusted(studio):
    return another(studio.project(), "trusted", "--approves-own")


def test_the_older_official_client_can_do_everything(trusted):
    if not OLDER_PYTHON.exists():
        pytest.skip("a2a-sdk 0.3 is not installed; `make test` installs it")
    ops = Caller(trusted, "ops")
    script = Path(__file__).with_name("older_client.py")
    command = [OLDER_PYTHON, script, ops.url, ops.headers["Authorization"]]
    seen = json.loads(subprocess.check_output(command, timeout=60))
    state, answer = seen.pop("sent")
    assert state == "completed" and "INC-1041" in answer
    assert seen == {
        "got": True,
        "streamed": ["input-required", True, True],
        "approved": "completed",
        "cancelled": "canceled",
        "followed": ["canceled", True],
        "unknown": -32001,
    }


@pytest.mark.filterwarnings("ignore:.*EXPERIMENTAL")
@pytest.mark.parametrize(
    ("response", "status"),
    [({"confirmed": True}, "ok"), ({"response": '{"confirmed": false}'}, "rejected")],
)
def test_adks_remote_agent_answers_an_approval_in_its_own_form(trusted, response, status):
    async def converse():
        card = f"{Caller(trusted, 'ops').url}/.well-known/agent-card.json"
        async with httpx.AsyncClient(headers=trusted.headers, trust_env=False, timeout=30) as http:
            chat = Chat(RemoteA2aAgent("ops", card, httpx_client=http), BasePlugin("none"))
            await chat.ask("Restart checkout.")
            asked = (await chat.session()).events[-1].get_function_calls()[-1]
            reply = types.FunctionResponse(id=asked.id, name=asked.name, response=response)
            await chat.ask(types.Part(function_response=reply))
            return [event for event in (await chat.session()).events if event.content][-1]

    last = asyncio.run(converse())
    (listed,) = trusted.request("GET", "turns?limit=1").json()["items"]
    turn = trusted.request("GET", f"turns/{listed['id']}").json()
    assert (turn["outcome"], turn["tool_calls"][-1]["status"]) == ("completed", status)
    assert last.content.parts[0].text == turn["output"]
