"""The records and reviews of the store. This module runs against the released code."""

import json
from unittest import mock

from studio.accounts import credentials, projects
from studio.accounts.digests import digest_of
from tests.deployment import format_1
from tests.records import send
from tests.support.batch_traces import add_run, build_adk_script, build_batch
from tests.traces import START, Trace
from turns.models import ChildTurn
from turns.review import comments, sign_offs, triage

ACTOR = "reviewer"
HOUR_NS = 3600 * 10**9


def populate_store():
    """Fill the default project, and return the ids that version 1 gave to its turns."""
    project = projects.for_writing("default", ACTOR)
    secret = format_1.TOKEN, digest_of(format_1.TOKEN)
    with mock.patch.object(credentials, "new_secret", return_value=secret):
        credentials.issue_token(project, "tests", "operator", by=ACTOR)
    ids = add_reviewed_batch(project) | add_adk_script(project) | add_joined_traces(project)
    assert not send(project, build_langfuse_spans()).turns
    return ids


def add_reviewed_batch(project):
    (root_id,) = send(project, build_batch(failed=["bob"]).spans).turns
    children = ChildTurn.objects.filter(root=root_id).order_by("position")
    first_id, second_id, third_id = children.values_list("id", flat=True)
    comments.add(project.id, ACTOR, root_id, "On the batch")
    comment_id = comments.add(project.id, ACTOR, second_id, "Draft", step=1)
    comments.edit(project.id, ACTOR, second_id, comment_id, "On the second run")
    triage.label(project.id, ACTOR, [root_id], "nightly", True)
    digest = sign_offs.digest_of(project.id, root_id)
    sign_offs.add(project.id, ACTOR, root_id, "accepted", "", digest)
    return {"batch": root_id, "alice": first_id, "bob": second_id, "carol": third_id}


def add_adk_script(project):
    """Add three sessions, which the trace around them then merges into one turn."""
    records, spans = build_adk_script()
    ids = {f"session of {made.user}": next(iter(send(project, made).turns)) for made in records}
    comments.add(project.id, ACTOR, ids["session of bob"], "Before the merge")
    assert len(send(project, spans).turns) == 1
    return ids


def add_joined_traces(project):
    """Add a failed run, and a run whose request has a result for the failed run's last call."""
    failed, following = Trace(START + HOUR_NS), Trace(START + 2 * HOUR_NS)
    with failed.agent("support", error="Crash", attributes={"user.id": "dave"}) as run_id:
        (call_id,) = failed.model(run_id, calls=["lookup"])
    add_run(following, None, "erin")
    attributes = following.spans[0]["attributes"]
    result = {"type": "tool_call_response", "id": call_id, "response": "aborted"}
    messages = [
        *json.loads(attributes["gen_ai.input.messages"]),
        {"role": "tool", "parts": [result]},
    ]
    attributes["gen_ai.input.messages"] = json.dumps(messages)
    (failed_id,) = send(project, failed.spans).turns
    (following_id,) = send(project, following.spans[1:]).turns
    comments.add(project.id, ACTOR, following_id, "On the next run")
    assert list(send(project, following.spans[:1]).turns) == [failed_id]
    return {"failed run": failed_id, "next run": following_id}


def build_langfuse_spans():
    trace = Trace(START + 3 * HOUR_NS)
    attributes = {
        "langfuse.observation.type": "generation",
        "langfuse.observation.model.name": "demo",
        "langfuse.observation.input": '[{"role": "user", "content": "Request of frank"}]',
        "langfuse.observation.output": '{"role": "assistant", "content": "Answer for frank"}',
    }
    with trace.span("answer", attributes=attributes):
        pass
    return trace.spans
