import asyncio
import os
import socket
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace

import pytest

from tests.model_server import ModelServer, Reply
from turns.runner.endings import Misconfigured
from turns.runner.mcp import McpServer
from turns.runner.tools import ToolError

COMMAND = [sys.executable, "-m", "tests.runner.mcp_server"]
READS = ["incidents.get", "about"]
ON_STDIO = McpServer("desk", command=COMMAND, reads=READS, env={"TOKEN": "given"})


@contextmanager
def over_http():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        process = subprocess.Popen([*COMMAND, str(listener.fileno())], pass_fds=[listener.fileno()])
    try:
        yield McpServer("desk", url=url, reads=READS, headers={"token": "given"})
    finally:
        process.kill()
        process.wait()


@pytest.fixture(scope="module")
def on_http():
    with over_http() as server:
        yield server


@pytest.fixture(params=["stdio", "http"])
def server(request):
    return ON_STDIO if request.param == "stdio" else request.getfixturevalue("on_http")


@asynccontextmanager
async def tools_of(server):
    async with server.connect() as tools:
        yield {tool.spec.name: tool for tool in tools}
    assert len(asyncio.all_tasks()) == 1


def listed(server):
    async def connect():
        async with tools_of(server) as tools:
            return tools

    return asyncio.run(connect())


def assert_stopped(server, pid):
    if server.command:
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)


def test_only_the_author_s_list_makes_a_tool_a_read(on_http):
    tools = listed(on_http)
    assert list(tools) == ["incidents_get", "restart", "unsound", "about", "hang", "die"]
    assert [name for name in tools if not tools[name].guarded] == ["incidents_get", "about"]
    assert all(tool.writes == tool.guarded for tool in tools.values())
    assert tools["incidents_get"].spec.description == "Finds one."


def test_arguments_are_checked_against_the_schema(on_http):
    tools = listed(on_http)
    tools["incidents_get"].check({"id": 1})
    with pytest.raises(ToolError, match="id: 'one' is not of type 'integer'"):
        tools["incidents_get"].check({"id": "one"})
    with pytest.raises(ToolError, match="'id' is a required property"):
        tools["incidents_get"].check({})
    with pytest.raises(ToolError, match="schema cannot be used"):
        tools["unsound"].check({})


def test_calls_give_values_or_tool_errors(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the worker's own")

    async def call():
        async with tools_of(server) as tools:
            with pytest.raises(ToolError, match="No such thing"):
                await tools["incidents_get"].run({"id": 2}, None)
            calls = tools["incidents_get"].run({"id": 1}, None), tools["about"].run({}, None)
            return await asyncio.gather(*calls)

    text, about = asyncio.run(call())
    assert text == "Disk full.\n[image content, left out]"
    assert about["token"] == "given"
    assert about["key"] != "the worker's own"
    assert_stopped(server, about["pid"])


def test_an_exception_in_the_block_comes_out_as_it_is(on_http):
    async def fail():
        async with on_http.connect():
            raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        asyncio.run(fail())


def test_a_call_can_be_cancelled(server):
    async def cancel():
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(None) as limit, tools_of(server) as tools:
                pid = (await tools["about"].run({}, None))["pid"]
                limit.reschedule(asyncio.get_running_loop().time() + 0.05)
                await tools["hang"].run({}, None)
        assert len(asyncio.all_tasks()) == 1
        assert_stopped(server, pid)

    asyncio.run(cancel())


def test_a_server_that_dies_fails_its_calls_and_not_the_turn():
    async def outlive(server):
        async with asyncio.timeout(30), tools_of(server) as tools:
            with pytest.raises(ToolError, match="may have taken effect"):
                await tools["die"].run({}, None)
            with pytest.raises(ToolError, match="desk gave no result"):
                await tools["about"].run({}, None)

    with over_http() as on_http:
        asyncio.run(outlive(ON_STDIO))
        asyncio.run(outlive(on_http))


def test_a_server_that_is_down_is_a_tool_error(tmp_path):
    with ModelServer(Reply(status=401)) as refusing, pytest.raises(ToolError, match="cannot be"):
        listed(McpServer("desk", url=refusing.url))
    for down in (
        McpServer("desk", url=refusing.url),
        McpServer("desk", command=[str(tmp_path / "missing")]),
        McpServer("desk", command=[sys.executable, "-c", "pass"]),
    ):
        with pytest.raises(ToolError, match="The MCP server desk cannot be used"):
            listed(down)


def test_a_silent_server_is_given_up_on():
    silent = [sys.executable, "-c", "import sys; sys.stdin.read()"]
    with pytest.raises(ToolError, match=r"did not answer within 0\.1 s"):
        listed(replace(ON_STDIO, command=silent, connect_timeout_s=0.1))


@pytest.mark.parametrize(
    "given",
    [
        {},
        {"command": COMMAND, "url": "http://localhost/mcp"},
        {"url": "localhost/mcp"},
        {"command": "server --stdio"},
        {"command": COMMAND, "reads": "restart_log"},
    ],
)
def test_a_bad_declaration_is_refused(given):
    with pytest.raises(Misconfigured, match="desk"):
        McpServer("desk", **given)


def test_declaring_a_server_loads_no_sdk():
    program = "import sys, turns.runner.mcp; assert not {'mcp', 'jsonschema'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
