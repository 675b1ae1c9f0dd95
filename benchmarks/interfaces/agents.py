"""What runs agents or is called by them: turns, forks, evals, A2A and MCP.

The model is the scripted one, which takes no time of its own.
"""

import secrets
from collections.abc import Callable, Iterator
from functools import partial

from benchmarks.interfaces import formats
from benchmarks.interfaces.bench import STEPS, THREAD, Bench
from benchmarks.interfaces.table import Row, Sizes, Work
from turns.examples.writing import Json

QUESTION = "Is checkout healthy?"
FORKED = Sizes(3, 500, "steps")
MESSAGE = Sizes(100, 50_000, "characters")
CASES = Sizes(1, 10, "cases")
SET = Sizes(25, 500, "cases")
TASKS = Sizes(1, 10, "tasks")


def rows(bench: Bench) -> Iterator[Row]:
    floor = bench.request_floor
    yield Row("Run a turn by API", MESSAGE, partial(_running, bench), floor, 3)
    yield Row("Run a remote agent by API", MESSAGE, partial(_running_remote, bench), floor, 3)
    yield Row("Fork and run by API", FORKED, partial(_forking, bench), floor, 3)
    yield Row("Import an eval set by API", SET, partial(_importing, bench), floor)
    yield Row("Page of an eval set", SET, partial(_page_of_set, bench), floor, 3)
    yield Row("Run evals by API", CASES, partial(_evaluating, bench), floor)
    yield Row("Page of an eval run", CASES, partial(_page_of_run, bench), floor, 3)
    yield Row("Run evals by command", CASES, partial(_evaluating_by_command, bench), warms_up=False)
    for method in ("SendMessage", "SendStreamingMessage"):
        yield Row(f"A2A `{method}`", MESSAGE, partial(_sending, bench, method), floor, 3)
    yield Row("A2A `GetTask`", MESSAGE, partial(_getting_task, bench), floor, 3)
    yield Row("A2A `ListTasks`", TASKS, partial(_listing_tasks, bench), floor, 3)
    tools: dict[str, tuple[Sizes, Callable[[int], Json]]] = {
        "search_turns": (THREAD, lambda size: {"query": bench.thread(size)["thread"]}),
        "list_causes": (THREAD, lambda size: bench.thread(size) and {}),
        "get_turn": (STEPS, lambda size: {"turn": bench.turn(size)["turn"]}),
        "get_step_request": (STEPS, lambda size: {"turn": bench.turn(size)["turn"], "step": size}),
        "compare_turns": (
            STEPS,
            lambda size: {"a": bench.turn(size)["turn"], "b": bench.twin(size)},
        ),
    }
    for name, (sizes, arguments) in tools.items():
        yield Row(f"MCP `{name}`", sizes, partial(_using, bench, name, arguments), floor, 2)


def _question(bench: Bench, characters: int) -> str:
    return f"{QUESTION} {bench.inputs.text(characters // 7)}"[:characters]


def _settling(bench: Bench, path: str, body: Json) -> Work:
    start = bench.posting(f"/api/v1/{path}", json=body)

    def work() -> None:
        turn = bench.awaited(f"turns/{start().json()['id']}", "outcome")
        assert turn["outcome"] == "completed", (turn["outcome"], turn["error_message"])

    return work


def _running(bench: Bench, characters: int) -> Work:
    return _settling(bench, "turns", {"agent": "ops", "message": _question(bench, characters)})


def _remote_agent(bench: Bench) -> str:
    """The studio's own `ops`, reached over A2A."""
    card = f"{bench.studio.url}/a2a/ops/.well-known/agent-card.json"
    token = bench.new_project().headers["Authorization"].removeprefix("Bearer ")
    return bench.api("remote-agents", {"name": "remote", "url": card, "token": token})["name"]


def _running_remote(bench: Bench, characters: int) -> Work:
    agent = bench.once(_remote_agent, bench)
    return _settling(bench, "turns", {"agent": agent, "message": _question(bench, characters)})


def _forking(bench: Bench, steps: int) -> Work:
    body = {"step": steps, "added": QUESTION, "use_namesake": True}
    return _settling(bench, f"turns/{bench.turn(steps)['turn']}/forks", body)


def _importing(bench: Bench, cases: int, name: str = "") -> Work:
    data = formats.eval_set([bench.inputs.thread(1) for _ in range(cases)])
    return bench.posting(f"/api/v1/evals?name={name or secrets.token_hex(4)}", content=data)


def _imported_set(bench: Bench, cases: int) -> str:
    _importing(bench, cases, name := f"recorded-{cases}")()
    return name


def _page_of_set(bench: Bench, cases: int) -> Work:
    name = bench.once(_imported_set, bench, cases)
    return bench.getting(f"/projects/{bench.project.name}/evals/{name}")


def _set_of_questions(bench: Bench, cases: int) -> str:
    conversation = [{"user_content": {"parts": [{"text": QUESTION}]}}]
    listed = [{"eval_id": f"case-{n}", "conversation": conversation} for n in range(cases)]
    bench.api("evals", {"eval_set_id": (name := f"questions-{cases}"), "eval_cases": listed})
    return name


def _evaluating(bench: Bench, cases: int) -> Work:
    runs = f"evals/{bench.once(_set_of_questions, bench, cases)}/runs"

    def work() -> None:
        number = bench.api(runs, {"agent": "ops"})["run"]
        bench.awaited(f"{runs}/{number}", "status")

    return work


def _page_of_run(bench: Bench, cases: int) -> Work:
    name = bench.once(_set_of_questions, bench, cases)
    if not bench.api(f"evals/{name}/runs")["items"]:
        _evaluating(bench, cases)()
    return bench.getting(f"/projects/{bench.project.name}/evals/{name}/runs/1")


def _evaluating_by_command(bench: Bench, cases: int) -> Work:
    name = bench.once(_set_of_questions, bench, cases)
    options = "--agent", "ops", "--project", bench.project.name, "--min-pass-rate", 0
    return partial(bench.studio.output, "eval", name, *options)


def _calling(bench: Bench, path: str, method: str, params: Json) -> Work:
    """JSON-RPC tells of a failure inside a reply with status 200."""
    headers = {"A2A-Version": "1.0", "Accept": "application/json, text/event-stream"}
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    post = bench.posting(path, json=body, headers=headers)

    def work() -> object:
        reply = post()
        assert '"result"' in reply.text, reply.text[:300]
        assert '"isError":true' not in reply.text, reply.text[:300]
        return reply

    return work


def _sending(bench: Bench, method: str, characters: int, **ids: str) -> Work:
    parts = [{"text": _question(bench, characters)}]
    message = {"messageId": secrets.token_hex(8), "role": "ROLE_USER", "parts": parts, **ids}
    return _calling(bench, "/a2a/ops", method, {"message": message})


def _task(bench: Bench, characters: int, **ids: str) -> Json:
    return _sending(bench, "SendMessage", characters, **ids)().json()["result"]["task"]


def _getting_task(bench: Bench, characters: int) -> Work:
    task = bench.once(_task, bench, characters)
    return _calling(bench, "/a2a/ops", "GetTask", {"id": task["id"]})


def _context(bench: Bench, tasks: int) -> str:
    context = _task(bench, MESSAGE.small)["contextId"]
    for _ in range(tasks - 1):
        _task(bench, MESSAGE.small, contextId=context)
    return context


def _listing_tasks(bench: Bench, tasks: int) -> Work:
    return _calling(
        bench, "/a2a/ops", "ListTasks", {"contextId": bench.once(_context, bench, tasks)}
    )


def _using(bench: Bench, tool: str, arguments: Callable[[int], Json], size: int) -> Work:
    return _calling(bench, "/mcp", "tools/call", {"name": tool, "arguments": arguments(size)})
