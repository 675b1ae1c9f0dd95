from tests.accounts.routes import EXPORT, READ, RUN, api, page
from turns.examples.ops import APP
from turns.jobs.evals import control
from turns.store.evals import sets

CASE = {"eval_id": "one", "conversation": [{"user_content": {"parts": [{"text": "Hello."}]}}]}
FORM = {"set": "new", "case": "new", "1-message": "Hello.", "1-outcome": "completed"}
NEW_RUN = {"agent": "ops", "repeats": 1}


def a_set(world):
    sets.save(world.project.id, "tests", "checks", [CASE])
    return "checks"


def a_run(world):
    return control.start(APP, world.project.id, "tests", a_set(world), "ops")


SET, API = "/projects/<project>/evals/<name>", "/api/v1/evals/<name>"
OF_A_RUN = {"name": a_set, "run": a_run}

ROUTES = [
    page("GET /evals", READ),
    page("POST /projects/<project>/evals", RUN, 302, data={"shipped": "ops-desk"}),
    page(f"GET {SET}", READ, name=a_set),
    page(f"GET {SET}/file", EXPORT, name=a_set),
    page(f"POST {SET}/remove", RUN, 302, name=a_set),
    page(f"POST {SET}/runs", RUN, 302, data=NEW_RUN, name=a_set),
    page(f"GET {SET}/runs/<int:run>", READ, **OF_A_RUN),
    page(f"POST {SET}/runs/<int:run>/cancel", RUN, 302, **OF_A_RUN),
    page("GET /projects/<project>/eval-case", READ),
    page("POST /projects/<project>/eval-cases", RUN, 302, data=FORM),
    *(page(f"GET /{of}/<id>/eval-case", READ) for of in ("turns", "threads")),
    *(page(f"POST /{of}/<id>/eval-cases", RUN, 302, data=FORM) for of in ("turns", "threads")),
    api("GET /api/v1/evals", READ),
    api("POST /api/v1/evals", RUN, 201, data={"eval_set_id": "new", "eval_cases": [CASE]}),
    api(f"GET {API}", EXPORT, name=a_set),
    api(f"DELETE {API}", RUN, 204, name=a_set),
    api(f"GET {API}/cases", READ, query={"id": "one"}, name=a_set),
    api(f"PUT {API}/cases", RUN, data=CASE, name="new", in_project=False),
    api(f"POST {API}/cases", RUN, 201, data=lambda world: {"turn": world.turn.id}, name="new"),
    api(f"DELETE {API}/cases", RUN, 204, query={"id": "one"}, name=a_set),
    api(f"GET {API}/runs", READ, name=a_set),
    api(f"POST {API}/runs", RUN, 201, data=NEW_RUN, name=a_set),
    api(f"GET {API}/runs/<run>", READ, **OF_A_RUN),
    api(f"GET {API}/runs/<run>/junit", READ, **OF_A_RUN),
    api(f"POST {API}/runs/<run>/cancel", RUN, **OF_A_RUN),
]
