"""`turn-studio eval`, as CI would use it."""

import json
from xml.etree import ElementTree

import pytest

from tests.evals.making import call, case, ended, question
from tests.studios import MANAGE, Sender
from turns.examples.ops import APP

HURRIED = {"STUDIO_AGENTS": "tests.evals.agents:HURRIED", "PYTHONPATH": str(MANAGE.parent)}


def test_a_baseline_file_catches_a_regression_on_a_fresh_machine(own_studio, tmp_path):
    baseline, junit = tmp_path / "baseline.json", tmp_path / "out/junit.xml"
    assert "8 of 8 samples passed" in own_studio().output(
        "eval", "ops-desk", "--save-baseline", baseline
    )
    done = own_studio(**HURRIED).run(
        "eval", APP.eval_sets[0], "--baseline", baseline, "--junit", junit
    )
    assert done.returncode == 1
    assert "Regressed: lists_open_incidents" in done.stderr
    assert "It ended as budget_exhausted, not completed." in done.stdout
    assert ElementTree.parse(junit).getroot()[0].get("failures") == "5"


@pytest.mark.usefixtures("with_demo")
def test_the_demo_runs_the_shipped_set(studio):
    token = studio.output("token", "evals", "--project", "demo", "--role", "viewer")
    run = ended(Sender(studio, "demo", token), "evals/ops-desk/runs/1")
    assert (run["passed"], run["samples"]) == (8, 8)


def test_beside_a_server_it_runs_its_own_agents_and_holds_to_a_pass_rate(
    studio, sender, monkeypatch
):
    for each in (case("lists", question("List the incidents.")), case("greets", question("Hi."))):
        call(sender, "PUT", "evals/checks/cases", each)
    monkeypatch.setattr(studio, "env", studio.env | HURRIED)
    asked = "eval", "checks", "--project", sender.name, "--json", "--min-pass-rate"
    assert json.loads(studio.output(*asked, 0.5))["passed"] == 1
    done = studio.run(*asked, 0.6, "--baseline", 1)
    assert (done.returncode, done.stderr.strip()) == (1, "The pass rate is 50.0%, below 60.0%.")
