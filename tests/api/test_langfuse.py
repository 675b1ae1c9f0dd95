"""The Langfuse SDK against a live server, configured only by its environment variables."""

import base64

import httpx
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from studio.accounts.credentials import issue_token
from tests.client.programs import logged_by
from tests.client.watching import calls_of, only_turn, settings
from tests.records import fixture
from tests.studios import PLAIN_HTTP
from turns.record import limits

PROGRAM = """
import logging
from langfuse import get_client

logging.basicConfig(level=logging.WARNING)
langfuse = get_client()
assert langfuse.auth_check()
observe = langfuse.start_as_current_observation
image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,aGVsbG8="}}
with observe(as_type="agent", name="clerk", input="Where is order 7?") as agent:
    with observe(as_type="tool", name="look_up", input={"order": 7}, metadata=image) as tool:
        tool.update(output={"city": "Leeds"})
    messages = [{"role": "user", "content": "Where is order 7?"}]
    with observe(as_type="generation", name="chat", model="gpt-4o", input=messages) as generation:
        answer = {"role": "assistant", "content": "In Leeds."}
        generation.update(output=answer, usage_details={"input": 12, "output": 3})
    agent.update(output="In Leeds.")
    agent.score_trace(name="helpful", value=1)
langfuse.shutdown()
"""


def test_the_sdk_sends_a_turn_and_logs_only_that_its_score_was_rejected(sender):
    log = logged_by(
        PROGRAM,
        LANGFUSE_BASE_URL=sender.studio.url,
        LANGFUSE_SECRET_KEY=settings(sender)["token"],
        LANGFUSE_PUBLIC_KEY="pk-lf-unchanged",
        NO_PROXY="127.0.0.1",
    )
    assert log
    for line in log.splitlines():
        assert "rejected 1 of 1 scores" in line and "Turn Studio does not store" in line
    turn = only_turn(sender)
    assert (turn["agent"], turn["outcome"]) == ("clerk", "completed")
    assert (turn["input"], turn["output"]) == ("Where is order 7?", "In Leeds.")
    assert (turn["input_tokens"], turn["output_tokens"]) == (12, 3)
    assert calls_of(turn) == [("look_up", "ok")]


def test_basic_authentication_admits_a_body_over_the_limit_for_unknown_senders(sender):
    request = ExportTraceServiceRequest.FromString(
        fixture("otlp/pydantic-tool-then-answer/01.otlp.pb")
    )
    request.resource_spans[0].schema_url = "x" * limits.BODY_BYTES
    response = httpx.post(
        f"{sender.studio.url}/api/public/otel/v1/traces",
        content=request.SerializeToString(),
        headers={"Content-Type": "application/x-protobuf"},
        auth=("pk", settings(sender)["token"]),
        **PLAIN_HTTP,
    )
    assert response.status_code == 200
    assert only_turn(sender)["outcome"] == "completed"


def build_basic_header(secret_key):
    return {"Authorization": f"Basic {base64.b64encode(f'pk:{secret_key}'.encode()).decode()}"}


@pytest.mark.parametrize("route", ["otel/v1/traces", "media", "scores"])
def test_a_wrong_secret_key_or_role_is_rejected(client, project, route):
    headers = [
        build_basic_header("sk-lf-wrong"),
        {"Authorization": "Basic not base64 é"},
        build_basic_header(issue_token(project, "tests", "viewer")),
    ]
    responses = [
        client.post(f"/api/public/{route}", {}, "application/json", headers=header)
        for header in headers
    ]
    assert [response.status_code for response in responses] == [401, 401, 403]
    assert "secret key" in responses[0].json()["message"]


def test_basic_authentication_is_only_for_the_langfuse_routes(client, project):
    headers = build_basic_header(issue_token(project, "tests", "admin"))
    assert client.get("/api/public/projects", headers=headers).status_code == 200
    assert client.get("/api/v1/turns", headers=headers).status_code == 401


@pytest.mark.parametrize(
    ("route", "body", "status", "message"),
    [
        ("scores", '{"name": "good", "value": 1}', 400, "does not store Langfuse scores"),
        ("scores", "[{", 400, "the body is invalid"),
        ("media", "{}", 400, "sha256Hash"),
        ("ingestion", '{"batch": []}', 404, "supports only traces"),
    ],
)
def test_an_unsupported_call_names_its_cause(client, project, route, body, status, message):
    headers = build_basic_header(issue_token(project, "tests", "ingest"))
    response = client.post(f"/api/public/{route}", body, "application/json", headers=headers)
    assert (response.status_code, message in response.json()["message"]) == (status, True)
