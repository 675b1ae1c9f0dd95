"""Each page, pane and route that reads, on a long turn, a long thread and a full project."""

from collections.abc import Callable, Iterator
from functools import partial

from benchmarks.interfaces import formats
from benchmarks.interfaces.bench import CHILDREN, STEPS, THREAD, Bench
from benchmarks.interfaces.table import Row, Sizes, Work
from turns.examples.writing import Json, Session

PROJECT = Sizes(50, 1000, "turns")
CALLS = Sizes(3, 500, "calls in a step")
FAILURES = Sizes(3, 500, "failed calls")
REPEATS = 3

OF_A_TURN = (
    "/turns/{turn}",
    "/turns/{turn}?step={step}",
    "/turns/{turn}/records",
    "/turns/{turn}/events",
    "/turns/{turn}/state",
    "/turns/{turn}/task",
    "/turns/{turn}/inside?step={step}",
    "/turns/{turn}/steps/{step}/request",
    "/turns/{turn}/fork",
    "/turns/{turn}/eval-case",
    "/threads/{thread}",
    "/compare?a={turn}",
    "/api/v1/turns/{turn}/review",
    "/api/v1/turns/{turn}/steps/{step}/changes",
)
OF_ANY_SHAPE = ("/turns/{turn}", "/turns/{turn}/records")
OF_A_THREAD = (
    "/threads/{thread}",
    "/turns/{turn}",
    "/turns/{turn}/state",
    "/turns/{turn}/steps/{step}/request",
    "/threads/{thread}/eval-case",
    "/api/v1/threads/{thread}/growth",
)
# These give or check all that there is, so they grow with it.
WHOLE_TURN = (
    "/api/v1/turns/{turn}",
    "/api/v1/turns/{turn}/steps/{step}/request",
    "/turns/{turn}/export",
    "/turns/{turn}/bundle",
)
WHOLE_THREAD = ("/threads/{thread}/export", "/api/v1/threads/{thread}/bundle")
OF_A_PROJECT = (
    "/?project={project}",
    "/events?project={project}",
    "/causes?project={project}&time=all",
    "/causes/{cause}?project={project}&time=all",
    "/review?project={project}",
    "/inbox?project={project}",
    "/approvals?project={project}",
    "/agents?project={project}",
    "/evals?project={project}",
    "/audit?project={project}",
    "/projects/{project}/settings",
    "/projects/{project}/audit.csv",
    "/api/v1/turns",
)


def rows(bench: Bench) -> Iterator[Row]:
    floor, inputs = bench.request_floor, bench.inputs
    for paths, sizes, names, repeats in (
        (OF_A_TURN, STEPS, bench.turn, REPEATS),
        (WHOLE_TURN, STEPS, bench.turn, 1),
        (OF_ANY_SHAPE, CALLS, partial(bench.once, _shaped, bench, inputs.wide_step), REPEATS),
        (
            OF_ANY_SHAPE,
            FAILURES,
            partial(bench.once, _shaped, bench, inputs.failing_calls),
            REPEATS,
        ),
        (OF_ANY_SHAPE, CHILDREN, partial(bench.once, _shaped, bench, inputs.hand_offs), REPEATS),
        (OF_A_THREAD, THREAD, bench.thread, REPEATS),
        (WHOLE_THREAD, THREAD, bench.thread, 1),
        (OF_A_PROJECT, PROJECT, partial(bench.once, _project, bench), REPEATS),
    ):
        for path in paths:
            shown = path.replace("?project={project}", "").replace("&time=all", "")
            yield Row(f"`{shown}`", sizes, partial(_getting, bench, path, names), floor, repeats)
    for way, path in (("page", "/compare"), ("API", "/api/v1/compare")):
        yield Row(f"Compare by {way}", STEPS, partial(_comparing, bench, path), floor)
    for way, root in (("page", ""), ("API", "/api/v1")):
        verifying = partial(_posting, bench, root + "/turns/{turn}/verify", None)
        yield Row(f"Verify a turn by {way}", STEPS, verifying, floor)
    commenting = partial(_posting, bench, "/api/v1/turns/{turn}/comments", {"text": "Seen."})
    yield Row("Comment by API", STEPS, commenting, floor, REPEATS)
    yield Row("Sign off by API", STEPS, partial(_signing_off, bench), floor)
    yield Row("Erase a thread by API", THREAD, partial(_erasing, bench))


def _getting(bench: Bench, path: str, names: Callable[[int], Json], size: int) -> Work:
    found = names(size)
    return bench.getting(path.format(**found), headers=found.get("headers"))


def _posting(bench: Bench, path: str, body: Json | None, steps: int) -> Work:
    return bench.posting(path.format(**bench.turn(steps)), json=body)


def _comparing(bench: Bench, path: str, steps: int) -> Work:
    return bench.getting(path, params={"a": bench.turn(steps)["turn"], "b": bench.twin(steps)})


def _signing_off(bench: Bench, steps: int) -> Work:
    path = f"turns/{bench.turn(steps)['turn']}"
    body = {"state": "accepted", "digest": bench.api(f"{path}/review")["digest"]}
    return bench.posting(f"/api/v1/{path}/sign-offs", json=body)


def _erasing(bench: Bench, turns: int) -> Work:
    thread = bench.store(bench.inputs.thread(turns))["thread"]
    return bench.posting("/api/v1/erasures", json={"thread": thread, "confirm": True})


def _shaped(bench: Bench, make: Callable[[int], Session], size: int) -> Json:
    return bench.store(make(size))


def _project(bench: Bench, turns: int) -> Json:
    project, records = bench.new_project(), formats.adk_sessions(bench.inputs.threads(turns))
    bench.posting("/api/v1/records", content=records, headers=project.headers)()
    cause, *_ = bench.getting("/api/v1/causes?time=all", headers=project.headers)().json()["items"]
    return {"project": project.name, "headers": project.headers, "cause": cause["fingerprint"]}
