"""Each program is installed and run as its section says, on a scripted model."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.docs.pages import ROOT, example, examples_under, links
from tests.docs.shell import Shell
from tests.model_server import USAGE, ModelServer, Reply
from tests.services import eventually, free_port, listens, python_of

PAGE = "docs/frameworks.md"
SET_UP = example(PAGE, "export STUDIO_TOKEN")
VARIABLES = example(PAGE, "export OTEL_EXPORTER_OTLP_PROTOCOL")
STOCK_EXPORTER = example(PAGE, "BatchSpanProcessor(OTLPSpanExporter())")
CLIENT_SET_UP = example("client/README.md", "pip install")
FOLDER = ROOT / "docs" / "programs"
PROGRAMS = {
    "pydantic-ai": FOLDER / "with_pydantic_ai.py",
    "OpenAI Agents": FOLDER / "with_openai_agents.py",
    "LangGraph": FOLDER / "with_langgraph.py",
    "Strands": FOLDER / "with_strands.py",
    "OpenLLMetry": FOLDER / "with_openllmetry.py",
    "Vercel AI SDK 7": FOLDER / "with_ai_7.mjs",
    "Vercel AI SDK 6": FOLDER / "with_ai_6.mjs",
    "A hand-written loop": FOLDER / "with_own_loop.py",
}
WITH_PLUGIN, BY_VARIABLES = "ADK with the plugin", "ADK by variables alone"
FILES = PROGRAMS | {WITH_PLUGIN: FOLDER / "with_adk.py", BY_VARIABLES: FOLDER / "ops" / "agent.py"}
SECTIONS = {heading: examples_under(PAGE, heading) for heading in FILES}
WITH_OPENINFERENCE = [name for name in PROGRAMS if "openinference" in SECTIONS[name][0].text]
ASK_ADKS_SERVER = """
curl -X POST http://127.0.0.1:8001/apps/ops/users/me/sessions/s1
curl http://127.0.0.1:8001/run --json '{"appName": "ops", "userId": "me", "sessionId": "s1",
  "newMessage": {"role": "user", "parts": [{"text": "Is checkout healthy?"}]}}'
"""

ANSWER, TOOL, ARGUMENTS = "Checkout is healthy.", "service_status", '{"name": "checkout"}'
INSTALL_S = 900
NO_CALLS_HOME = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "TRACELOOP_TELEMETRY": "false",
    "LANGSMITH_TRACING": "false",
    "DO_NOT_TRACK": "1",
    "npm_config_audit": "false",
}


def calls_the_tool_then_answers(request):
    last = (request.get("messages") or request["input"])[-1]
    has_result = last.get("role") == "tool" or last.get("type") == "function_call_output"
    if "input" in request:
        return Reply(body=json.dumps(_response(request["model"], has_result)))
    if request.get("stream"):
        return ANSWER if has_result else Reply(calls=[(TOOL, ARGUMENTS)])
    call = {"id": "call_1", "type": "function", "function": {"name": TOOL, "arguments": ARGUMENTS}}
    said = {"content": ANSWER} if has_result else {"content": None, "tool_calls": [call]}
    finish = "stop" if has_result else "tool_calls"
    choice = {"index": 0, "message": {"role": "assistant", **said}, "finish_reason": finish}
    about = {"id": "c", "object": "chat.completion", "created": 1, "model": request["model"]}
    return Reply(body=json.dumps(about | {"choices": [choice], "usage": USAGE}))


def _response(model, has_result):
    """In the form of OpenAI's Responses API."""
    text = {"type": "output_text", "text": ANSWER, "annotations": []}
    message = {"type": "message", "role": "assistant", "content": [text]}
    call = {"type": "function_call", "call_id": "call_1", "name": TOOL, "arguments": ARGUMENTS}
    return {
        "id": f"resp_{has_result}",
        "object": "response",
        "created_at": 1,
        "model": model,
        "status": "completed",
        "output": [{"id": "item", "status": "completed", **(message if has_result else call)}],
        "usage": {
            "input_tokens": 10,
            "output_tokens": 5,
            "total_tokens": 15,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    }


@pytest.fixture
def shell(own_studio, tmp_path):
    (folder := tmp_path / "agent").mkdir()
    shell = Shell(own_studio().start(), folder)
    shell.ports[8001] = free_port()
    with ModelServer(calls_the_tool_then_answers) as model:
        shell.env |= NO_CALLS_HOME | {"OPENAI_BASE_URL": model.url}
        yield shell


@pytest.fixture
def fresh(shell, request):
    """With an empty environment, beside a copy of the client package."""
    is_held_back = any(name in request.node.name for name in WITH_OPENINFERENCE)
    python = python_of("3.14") if is_held_back else sys.executable
    subprocess.run([python, "-m", "venv", shell.folder / ".venv"], check=True)
    shutil.copytree(ROOT / "client", shell.folder / "client")
    shell.env["PATH"] = f"{shell.folder / '.venv' / 'bin'}:{shell.env['PATH']}"
    yield shell
    for installed in (".venv", "node_modules"):
        shutil.rmtree(shell.folder / installed, ignore_errors=True)


def assert_recorded(shell, count=1):
    def completed():
        turns = json.loads(shell.studio.output("turns", "--json"))
        return [turn["outcome"] for turn in turns] == ["completed"] * count and turns

    for turn in eventually(completed):
        assert (turn["agent"], turn["input"]) == ("ops", "Is checkout healthy?")
        assert (turn["output"], len(turn["steps"])) == (ANSWER, 2)
        assert [(call["name"], call["status"]) for call in turn["tool_calls"]] == [(TOOL, "ok")]


def assert_adks_server_records(shell, start, count):
    with shell.running(start) as server:
        eventually(lambda: listens(shell.ports[8001]) or server.poll() is not None, INSTALL_S)
        assert ANSWER in shell.run(ASK_ADKS_SERVER), shell.printed(server)
        assert_recorded(shell, count)


@pytest.mark.parametrize("heading", FILES)
def test_the_lines_to_add_are_those_of_the_program_that_is_run(heading):
    shown = [block.text for block in SECTIONS[heading] if block.language != "sh"]
    assert all(
        lines in FILES[heading].read_text() for text in shown for lines in text.split("\n\n")
    )
    assert FILES[heading].relative_to(FOLDER.parent).as_posix() in links(ROOT / PAGE)


@pytest.mark.long
def test_a_stock_exporter_needs_only_the_variables(shell):
    program = FILES["pydantic-ai"].read_text()
    program = program.replace("from turn_studio_client.otel import StudioSpanProcessor", "")
    program = program.replace("provider.add_span_processor(StudioSpanProcessor())", STOCK_EXPORTER)
    (shell.folder / "agent.py").write_text(program)
    shell.run(f"{SET_UP}{VARIABLES}{sys.executable} agent.py")
    assert_recorded(shell)


@pytest.mark.long
@pytest.mark.parametrize("framework", PROGRAMS)
def test_a_program(fresh, framework):
    install, program = SECTIONS[framework][0], FILES[framework]
    is_python = program.suffix == ".py"
    (fresh.folder / ("main.py" if is_python else "agent.mjs")).write_text(program.read_text())
    start = "python main.py" if is_python else f"{VARIABLES}node agent.mjs"
    assert ANSWER in fresh.run(SET_UP + install.text + start, INSTALL_S)
    assert_recorded(fresh)


@pytest.mark.long
def test_adk_with_the_plugin(fresh):
    install, _, serve = (block.text for block in SECTIONS[WITH_PLUGIN])
    shutil.copy(FILES[WITH_PLUGIN], fresh.folder / "main.py")
    fresh.run(f"{SET_UP}{CLIENT_SET_UP}{install}python main.py", INSTALL_S)
    assert_recorded(fresh)
    save_agent(fresh)
    assert_adks_server_records(fresh, SET_UP + serve, 2)


@pytest.mark.long
def test_adk_by_variables_alone(fresh):
    save_agent(fresh)
    assert_adks_server_records(fresh, SET_UP + VARIABLES + SECTIONS[BY_VARIABLES][0].text, 1)


def save_agent(shell):
    (shell.folder / "ops").mkdir()
    shutil.copy(FILES[BY_VARIABLES], shell.folder / "ops")
