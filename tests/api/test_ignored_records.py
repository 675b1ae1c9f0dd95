"""Log records that no reader uses are counted as ignored, and are not errors."""

import io
import json

import pytest
from django.core.management import call_command
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData

from studio.accounts.credentials import issue_token
from tests.records import send
from turns.models import Entry
from turns.record import limits


def encode_json_logs(records):
    return json.dumps({"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}).encode()


def encode_protobuf_logs(records):
    return LogsData(resource_logs=[{"scope_logs": [{"log_records": records}]}]).SerializeToString()


UNUSED_JSON_RECORD = {"timeUnixNano": str(17 * 10**17), "body": {"stringValue": "started"}}
UNUSED_LOGS = {
    "json": encode_json_logs([UNUSED_JSON_RECORD] * 3),
    "protobuf": encode_protobuf_logs([{"time_unix_nano": 17 * 10**17}] * 3),
    "protobuf without times": encode_protobuf_logs([{"severity_number": 9}] * 3),
}


@pytest.mark.parametrize("encoding", UNUSED_LOGS)
def test_ingest_succeeds_for_a_file_of_only_unused_logs(project, tmp_path, encoding):
    (path := tmp_path / "logs").write_bytes(UNUSED_LOGS[encoding])
    call_command("ingest", path, project=project.name, stdout=(output := io.StringIO()))
    assert "Refused: 0. Ignored: 3 (" in output.getvalue()
    assert not Entry.objects.filter(project=project, format__in=["spans", "otlp-logs"]).exists()


@pytest.mark.parametrize("encoding", UNUSED_LOGS)
def test_the_api_counts_ignored_records_outside_the_refusal_limit(
    client, project, monkeypatch, encoding
):
    monkeypatch.setattr(limits, "REFUSED_RECORDS", 0)
    headers = {"Authorization": f"Bearer {issue_token(project, 'tests', 'ingest')}"}
    response = client.post("/api/v1/records", UNUSED_LOGS[encoding], "text/plain", headers=headers)
    receipt = response.json()
    assert (response.status_code, receipt["ignored"], receipt["refused"]) == (200, 3, 0)


def test_malformed_log_records_are_refused(project):
    receipt = send(project, encode_json_logs([UNUSED_JSON_RECORD, 7, {"timeUnixNano": []}]))
    assert (receipt.ignored, receipt.refused) == (1, 2)
    assert "must be a JSON object" in receipt.refusals[0].cause
