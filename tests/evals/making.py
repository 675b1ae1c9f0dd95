from tests.services import eventually
from turns.evals import cases
from turns.evals.cases import Call, Case, Expected, Question


def question(message="Go.", calls=(), **expected):
    return Question(message, [Call(*each) for each in calls], Expected(**expected))


def case(id, *questions, agent="ops", **more):
    return cases.written(Case(id, list(questions), agent, **more))


def call(sender, method, path, body=None, gives=(200, 201, 204)):
    response = sender.request(method, path, json=body)
    assert response.status_code in gives, response.text
    return response.json() if response.content else None


def start(sender, *documents, name="checks", **asked):
    """Returns the run's path."""
    call(sender, "POST", "evals", {"eval_set_id": name, "eval_cases": documents})
    asked["cases"] = [each["eval_id"] for each in documents]
    return f"evals/{name}/runs/{call(sender, 'POST', f'evals/{name}/runs', asked)['run']}"


def ended(sender, path):
    return eventually(lambda: (run := call(sender, "GET", path))["status"] != "running" and run, 60)
