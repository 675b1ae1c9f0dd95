"""What a remote agent answers ends its turn one way or another, and never as the studio's fault."""

import json
from contextlib import closing

from tests.a2a.remotes import Scripted
from tests.limits.mutations import fuzzing, mutate
from tests.proof.checks import alarm
from tests.records import CORPUS
from turns.jobs.foreground import run_here
from turns.jobs.remotes import registry
from turns.models import Turn
from turns.runner.agents import Agent, App, Remote

APP = App("tests", [Agent("lead", "", children=[Remote("shop")])])
ANSWERS = [[json.loads(path.read_bytes())] for path in sorted(CORPUS.glob("a2a/*/task-1.json"))] + [
    [json.loads(line[5:]).get("result") for line in path.read_text().splitlines() if line]
    for path in sorted(CORPUS.glob("a2a/*/stream-1.sse"))
]


@fuzzing(quick=2, long=400)
def test_the_answers_of_a_remote_agent(fuzz, transactional_db, project, caplog):
    with closing(Scripted()) as shop:
        registry.register(APP, project.id, "admin-a", "shop", shop.url, "")

        @fuzz
        def attempt(random):
            mutate(frames := json.loads(json.dumps(random.choice(ANSWERS))), random)
            caplog.clear()
            shop.answers.clear()
            shop.queue(frames, *[400] * 3)
            id = run_here(APP, None, project, "tester", "shop", "Go.")
            assert Turn.objects.get(id=id).outcome != "running"
            for logged in caplog.records:
                if logged.exc_info:
                    raise logged.exc_info[1]

    assert alarm(project) is None
