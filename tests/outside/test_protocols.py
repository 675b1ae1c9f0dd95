"""Rules of OTLP, MCP and A2A that their SDKs leave to the application."""

import json
from contextlib import closing

import pytest

from studio.accounts.credentials import issue_token
from tests.a2a.remotes import Scripted, said, status, task
from tests.records import turns_of
from turns.formats.a2a_shapes import Part
from turns.formats.otlp import json_spans
from turns.formats.shapes import shaped
from turns.jobs.foreground import run_here
from turns.jobs.remotes import registry
from turns.runner.agents import App
from turns.runner.endings import Refused

APP = App("tests", [])


@pytest.fixture
def shop():
    with closing(Scripted()) as remote:
        yield remote


@pytest.fixture
def rpc(client, project):
    token = issue_token(project, "caller", "operator")
    given = {"Authorization": f"Bearer {token}", "Accept": "application/json, text/event-stream"}

    def call(path, method, params, **headers):
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return client.post(path, body, "application/json", headers=given | headers)

    return call


@pytest.mark.parametrize(
    ("sent", "value"),
    [
        ({"stringValue": "chat", "intValue": None}, "chat"),
        ({"intValue": "7", "laterMember": 1}, 7),
        ({"doubleValue": "0.5"}, 0.5),
        ({"doubleValue": "NaN"}, "NaN"),
        ({}, None),
    ],
)
def test_otlp_json_follows_protobufs_mapping(sent, value):
    span = {"traceId": "AB" * 16, "spanId": "CD" * 8, "startTimeUnixNano": 17 * 10**17}
    (read,) = json_spans.read([{"span": span | {"attributes": [{"key": "a", "value": sent}]}}])
    assert (read.trace, read.attributes) == ("ab" * 16, {"a": value})


@pytest.mark.parametrize("path", ["/v1/traces/", "/v1/traces/v1/traces", "/api/v1/traces"])
def test_an_exporter_with_a_wrong_url_gets_no_redirect_which_it_would_take_for_success(rpc, path):
    assert rpc(path, "", {}).status_code == 404


@pytest.mark.parametrize(
    ("origin", "expected"),
    [("https://elsewhere.example", 403), ("null", 403), ("http://testserver", 200)],
)
def test_mcp_refuses_another_sites_origin(rpc, origin, expected):
    assert rpc("/mcp", "ping", {}, Origin=origin).status_code == expected


@pytest.mark.parametrize("version", ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"])
def test_mcp_agrees_to_each_version_that_has_a_handshake(rpc, version):
    client = {"name": "tests", "version": "1"}
    params = {"protocolVersion": version, "capabilities": {}, "clientInfo": client}
    result = rpc("/mcp", "initialize", params).json()["result"]
    assert (result["protocolVersion"], bool(result["serverInfo"]["version"])) == (version, True)


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize(("query", "code"), [("?A2A-Version=1.0", -32001), ("", -32009)])
def test_a2as_version_may_be_a_parameter(rpc, query, code):
    assert rpc(f"/a2a/ops{query}", "GetTask", {"id": "none"}).json()["error"]["code"] == code


@pytest.mark.parametrize(("name", "held"), [("fileWithUri", "file_uri"), ("fileWithBytes", "data")])
def test_a_file_in_a2as_older_rest_form_is_read(name, held):
    part = shaped({"file": {name: "AAAA", "mimeType": "image/png"}}, Part).as_adk()
    assert getattr(part.inline_data, held) == "AAAA"


def test_an_agent_that_requires_an_extension_is_not_registered(project, shop):
    shop.card["capabilities"]["extensions"] = [{"uri": "urn:payments", "required": True}]
    with pytest.raises(Refused, match="urn:payments"):
        registry.register(APP, project.id, "admin-a", "shop", shop.url)


@pytest.mark.django_db(transaction=True)
def test_an_internal_error_while_a_task_is_read_does_not_end_it(project, shop):
    registry.register(APP, project.id, "admin-a", "shop", shop.url)
    error = {"jsonrpc": "2.0", "id": 1, "error": {"code": -32603, "message": "No database."}}
    done = [task(), status("completed", said("Done."))]
    shop.queue([task()], 500, json.dumps(error).encode(), task(), done)
    run_here(APP, None, project, "tester", "shop", "Go.")
    assert turns_of(project)[0]["output"] == "Done."
