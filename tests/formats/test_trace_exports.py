import json

import pytest

from tests.records import read, send
from tests.support.agent_logs import encode_lines
from tests.support.file_samples import (
    ANSWER,
    QUESTION,
    build_langfuse_download,
    build_mlflow_trace,
    build_phoenix_spans,
)
from tests.support.turn_summaries import list_calls, list_outcomes
from turns.models import Thread

pytestmark = pytest.mark.django_db

DOWNLOAD, TRACE, SPANS = build_langfuse_download(), build_mlflow_trace(), build_phoenix_spans()
OBSERVATIONS = [each | {"sessionId": "conversation-1"} for each in DOWNLOAD["observations"]]


def to_snake_case(record):
    names = ("".join(f"_{c.lower()}" if c.isupper() else c for c in name) for name in record)
    return dict(zip(names, record.values(), strict=True))


def to_data_frame_row(span):
    row = {name: value for name, value in span.items() if not isinstance(value, dict)}
    for group in ("context", "attributes"):
        row |= {f"{group}.{name}": value for name, value in span[group].items()}
    return {"attributes.llm.model_name": float("nan"), "attributes.output.value": None} | row


EXPORTS = {
    "langfuse download": DOWNLOAD,
    "langfuse trace": DOWNLOAD["trace"] | {"observations": DOWNLOAD["observations"]},
    "langfuse observations": {"data": OBSERVATIONS, "meta": {"cursor": None}},
    "langfuse batch": encode_lines(map(to_snake_case, reversed(OBSERVATIONS))),
    "mlflow trace": TRACE,
    "mlflow search": {"traces": [TRACE], "next_page_token": None},
    "mlflow api": {"trace": {"trace_info": TRACE["info"], "spans": TRACE["data"]["spans"]}},
    "mlflow data frame": [{"trace": json.dumps(TRACE), "spans": TRACE["data"]["spans"]}],
    "phoenix api": {"data": SPANS, "next_cursor": None},
    "phoenix download": encode_lines(SPANS),
    "phoenix data frame": encode_lines(map(to_data_frame_row, SPANS)),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_each_layout_gives_the_same_turn(name):
    (turn,) = read(EXPORTS[name])
    assert list_outcomes([turn]) == [(QUESTION, "completed", ANSWER)]
    assert list_calls(turn) == [("probe", "error")]
    assert (turn["input_tokens"], turn["output_tokens"]) == (100, 10)
    assert Thread.objects.get().session == "conversation-1"


def test_a_langfuse_trace_is_the_root_of_observations_that_have_none():
    observations = [each | {"parentObservationId": None} for each in DOWNLOAD["observations"][1:]]
    (turn,) = read({"trace": DOWNLOAD["trace"] | {"output": ANSWER}, "observations": observations})
    assert list_outcomes([turn]) == [(QUESTION, "completed", ANSWER)]


def test_a_langfuse_observation_without_an_end_is_incomplete():
    root, *others = DOWNLOAD["observations"]
    observations = [root | {"endTime": None, "output": None}, *others]
    assert read(DOWNLOAD | {"observations": observations})[0]["outcome"] == "incomplete"


def test_an_mlflow_trace_without_model_calls_is_still_a_request():
    root = TRACE["data"]["spans"][0]
    root = root | {"attributes": root["attributes"] | {"mlflow.spanType": '"CHAIN"'}}
    turns = read(TRACE | {"data": {"spans": [root]}})
    assert list_outcomes(turns) == [(QUESTION, "completed", ANSWER)]


def test_an_mlflow_trace_without_spans_is_refused(project):
    (refusal,) = send(project, {"info": TRACE["info"]}).refusals
    assert "has no spans" in refusal.cause
