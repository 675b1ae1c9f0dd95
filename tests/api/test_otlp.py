import gzip
import json
import threading
import zlib
from compression import zstd

import pytest
from django.db import OperationalError
from django.test import Client
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as traces

from studio.accounts.credentials import issue_token
from tests.records import fixture, turns_of
from turns.formats import reader_process
from turns.record import limits
from turns.store.commits import ingest

pytestmark = pytest.mark.both_modes

PROTOBUF, JSON = "application/x-protobuf", "application/json"
COMPRESSORS = {
    "identity": bytes,
    "gzip": gzip.compress,
    "zstd": zstd.compress,
    "deflate": zlib.compress,
}
BODIES = {
    PROTOBUF: fixture("otlp/pydantic-tool-then-answer/01.otlp.pb"),
    JSON: fixture("otlp/vercel7-subagent-stream/01.otlp.json"),
}


@pytest.fixture
def post(project):
    client = Client(enforce_csrf_checks=True, raise_request_exception=False)
    bearer = {"Authorization": f"Bearer {issue_token(project, 'tests', 'ingest')}"}

    def request(body, media_type=PROTOBUF, signal="traces", **headers):
        extra = {"CONTENT_TYPE": media_type}
        return client.generic(
            "POST", f"/v1/{signal}", body, media_type, headers=bearer | headers, **extra
        )

    return request


def cause(response):
    is_json = response["Content-Type"] == JSON
    return response.json()["message"] if is_json else Status.FromString(response.content).message


@pytest.mark.parametrize("encoding", ["identity", "gzip", "zstd", "deflate"])
@pytest.mark.parametrize(("media_type", "success"), [(PROTOBUF, b""), (JSON, b"{}")])
def test_success_is_an_empty_answer_in_the_requests_type(
    post, project, media_type, success, encoding
):
    pack = COMPRESSORS[encoding]
    for _ in range(2):
        response = post(pack(BODIES[media_type]), media_type, **{"Content-Encoding": encoding})
        assert (response.status_code, response["Content-Type"], response.content) == (
            200,
            media_type,
            success,
        )
    assert [turn["outcome"] for turn in turns_of(project)] == ["completed"]


@pytest.mark.parametrize("signal", ["traces", "logs"])
@pytest.mark.parametrize(
    ("body", "media_type"), [(b"", PROTOBUF), (b"{}", JSON + "; charset=utf-8")]
)
def test_an_empty_request_succeeds(post, body, media_type, signal):
    assert post(body, media_type, signal).status_code == 200


def test_a_bad_span_is_a_partial_success(post, project):
    request = traces.ExportTraceServiceRequest.FromString(BODIES[PROTOBUF])
    request.resource_spans[0].scope_spans[0].spans.add(name="no ids")
    partial = traces.ExportTraceServiceResponse.FromString(
        post(request.SerializeToString()).content
    ).partial_success
    assert (partial.rejected_spans, partial.error_message) == (
        1,
        "a span needs a trace id and a span id",
    )
    document = json.loads(BODIES[JSON])
    document["resourceSpans"][0]["scopeSpans"][0]["spans"].append({"name": "no ids"})
    assert post(json.dumps(document), JSON).json()["partialSuccess"]["rejectedSpans"] == "1"
    assert len(turns_of(project)) == 2


def test_logs_give_their_spans_content_and_other_logs_are_ignored(post, project):
    request = logs.ExportLogsServiceRequest.FromString(
        fixture("otlp/openai-v2-content-*/02.logs.pb")
    )
    request.resource_logs[0].scope_logs[0].log_records.add(body={"string_value": "started"})
    answer = logs.ExportLogsServiceResponse.FromString(
        post(request.SerializeToString(), signal="logs").content
    )
    assert not answer.HasField("partial_success")
    post(fixture("otlp/openai-v2-content-*/01.otlp.pb"))
    assert turns_of(project)[0]["input"] == "Check bed A3 and Monday's weather."


@pytest.mark.parametrize(
    ("body", "media_type", "headers", "status", "words"),
    [
        (b"\n\xff", PROTOBUF, {}, 400, "not a whole OTLP request"),
        (b'{"resourceSpans": [', JSON, {}, 400, "cut off"),
        (b"[]", JSON, {}, 400, "one JSON object"),
        (b'{"resourceSpans": 7}', JSON, {}, 400, "array"),
        (b"nonsense", PROTOBUF, {"Content-Encoding": "gzip"}, 400, "gzip"),
        (zlib.compress(b"{}")[:-2], JSON, {"Content-Encoding": "deflate"}, 400, "deflate"),
        (zlib.compress(b"x" * 2**24), JSON, {"Content-Encoding": "deflate"}, 413, "over 1 MB"),
        (b"x", PROTOBUF, {"Content-Encoding": "br"}, 415, "encoding"),
        (b"x", "text/plain", {}, 415, "content type"),
        (b"x", PROTOBUF, {"Authorization": "Bearer wrong"}, 401, "valid token"),
        (b"x" * 2**21, PROTOBUF, {}, 413, "over 1 MB"),
        (gzip.compress(b"x" * 2**24), JSON, {"Content-Encoding": "gzip"}, 413, "over 1 MB"),
        (zstd.compress(b"x" * 2**24), JSON, {"Content-Encoding": "zstd"}, 413, "over 1 MB"),
        (zstd.compress(b"x" * 2**24), JSON, {}, 413, "over 1 MB"),
        (zstd.compress(b"{}")[:-2], JSON, {"Content-Encoding": "zstd"}, 400, "zstd data"),
        (b"nonsense", PROTOBUF, {"Content-Encoding": "zstd"}, 400, "zstd data"),
        (b"x", PROTOBUF, {"Authorization": "Basic eDp5"}, 401, "Bearer"),
    ],
    ids=range(17),
)
def test_a_refusal_carries_a_status_message(
    post, monkeypatch, body, media_type, headers, status, words
):
    monkeypatch.setattr(limits, "FILE_BODY_BYTES", 2**20)
    response = post(body, media_type, **headers)
    assert (response.status_code, words in cause(response)) == (status, True)


def test_a_busy_or_absent_database_asks_for_a_retry(post, monkeypatch):
    def away(*_):
        raise OperationalError("gone")

    monkeypatch.setattr(ingest, "append_gathered", away)
    answers = [post(BODIES[PROTOBUF])]
    monkeypatch.setattr(reader_process, "_places", threading.Semaphore(0))
    monkeypatch.setattr(reader_process, "WAIT_S", 0)
    answers.append(post(BODIES[PROTOBUF]))
    assert [(each.status_code, each["Retry-After"]) for each in answers] == [(503, "2")] * 2
    assert "busy" in cause(answers[1])
