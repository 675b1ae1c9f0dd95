"""Puts one of each kind of thing in a new store."""

from unittest import mock

from django.contrib.auth.models import User

from studio.accounts import credentials, members, projects
from studio.accounts.digests import digest_of
from tests import records
from tests.deployment import format_1
from turns.examples.ops import APP
from turns.jobs.evals import control, foreground
from turns.jobs.foreground import run_here, see_through
from turns.models import Job, Turn
from turns.review import approvals, comments, sign_offs, triage
from turns.runner.chain import ModelChain
from turns.store import export, seals
from turns.store.erasure import erasing, plans
from turns.store.evals import sets
from turns.store.proof import bundling, checkpoints

ACTOR = "command tests"
CASES = (
    "adk/05-tool-raises",
    "a2a/11-v1-envelope-failed",
    "otlp/pydantic-delegation",
    "otlp/openai-v2-content-in-logs",
    "otlp/jsonl-pydantic-three-turns",
)


def fill():
    """Returns what tests are to expect of the store, an export of it, and a bundle."""
    project = projects.for_writing("default", ACTOR)
    _admit(project)
    for case in CASES:
        files = sorted((records.CORPUS / case).iterdir())
        sent = [each.read_bytes() for each in files if each.name != "expected.json"]
        assert not records.send(project, *sent).refusals
    (gone,) = records.send(project, records.answered(f"Call the {format_1.ERASED_WORD}.")).turns
    erasing.erase(plans.plan(project.id, Turn.objects.get(id=gone).thread_id), ACTOR)
    approved, waiting = _run(project)
    _review(project, approved)

    turns = {turn["id"]: format_1.essence(turn) for turn in records.turns_of(project)}
    lines = b"".join(export.export(Turn.objects.filter(project=project, thread__isnull=False)))
    bundle = bundling.of_turn(project, approved, ACTOR)
    _evaluate(project)
    expected = {"key": seals.key().public, "checkpoint": checkpoints.newest(project).line.decode()}
    expected |= {"approved": approved, "waiting": waiting, "erased": gone, "turns": turns}
    return expected, lines, bundle


def _admit(project):
    credentials.issue_owner_link()
    member = User.objects.create_user(format_1.MEMBER, password=format_1.PASSWORD)
    members.add(project, member, "operator", ACTOR)
    for name, secret in (("kept", format_1.TOKEN), ("revoked", format_1.REVOKED_TOKEN)):
        with mock.patch.object(credentials, "new_secret", return_value=(secret, digest_of(secret))):
            credentials.issue_token(project, name, "operator", by=ACTOR)
    credentials.revoke_token(project.tokens.get(name="revoked"), ACTOR)


def _run(project):
    chain = ModelChain([APP.script])
    approved = run_here(APP, chain, project, ACTOR, "ops", "Restart search.")
    (asked,) = approvals.pending(project.id, approved)
    approvals.decide(
        APP, project.id, approved, asked.call, format_1.MEMBER, True, "By the runbook."
    )
    see_through(Job.objects.get(turn=approved), APP, chain)
    return approved, run_here(APP, chain, project, ACTOR, "ops", "Restart checkout.")


def _review(project, id):
    by = project.id, format_1.MEMBER
    comments.add(*by, id, "The restart helped.")
    triage.label(*by, [id], "restart", True)
    triage.assign(*by, [id], format_1.MEMBER)
    sign_offs.add(*by, id, "accepted", "", sign_offs.digest_of(project.id, id))


def _evaluate(project):
    sets.take_in(project.id, ACTOR, control.shipped(APP)["ops-desk"])
    only = ["lists_open_incidents"]
    run = control.start(APP, project.id, ACTOR, "ops-desk", only=only, reserved=True)
    foreground.see_through(APP, project.id, "ops-desk", run, ACTOR, lambda left: None)
