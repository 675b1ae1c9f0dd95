"""Traces that make no turn are counted in receipts and listed on a page."""

import html
import io
import json
import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext
from playwright.sync_api import expect

from studio.accounts.credentials import issue_token
from tests.accessibility import assert_meets_wcag
from tests.records import answered, fixture, send
from tests.traces import Trace
from turns.store import traces_without_turns
from turns.web.presenters import traces


def build_trace(name="GET /health", attributes=None, child_count=0, **fields):
    trace = Trace()
    with trace.span(name, None, attributes, **fields) as root_id:
        for index in range(child_count):
            with trace.span(f"child {index}", root_id):
                pass
    return trace


def get_text(client, url):
    response = client.get(url, follow=True)
    assert response.status_code == 200
    return response.content.decode()


def get_only_trace_url(client):
    (row_id,) = re.findall(r'data-trace="(\w+)"', get_text(client, "/traces"))
    return f"/traces/{row_id}"


def collect_pages(client, url, pattern):
    """Return the matches of `pattern` on each page, following the `next` links."""
    pages, query = [], ""
    while True:
        pages.append(re.findall(pattern, text := get_text(client, url + query)))
        if not (link := re.search(r'rel="next" href="([^"]+)"', text)):
            return pages
        query = html.unescape(link[1])


@pytest.mark.both_modes
def test_each_receipt_counts_them(project, member, tmp_path):
    (with_turn := Trace()).model(None, "Hello.")
    body = json.dumps([*build_trace().spans, *build_trace().spans, *with_turn.spans]).encode()
    (path := tmp_path / "spans.json").write_bytes(body)
    call_command("ingest", path, project=project.name, stdout=(output := io.StringIO()))
    assert "1 new" in output.getvalue() and "Traces without a turn: 2" in output.getvalue()
    client, token = member(), issue_token(project, "tests", "ingest")
    headers = {"Authorization": f"Bearer {token}"}
    receipt = client.post("/api/v1/records", body, "text/plain", headers=headers).json()
    assert (receipt["known"], receipt["traces_without_turns"]) == (1, 2)
    upload = {"files": SimpleUploadedFile("spans.json", body)}
    assert "2 traces without a turn" in client.post(f"/projects/{project.name}/import", upload).text


def test_the_turn_list_links_to_them_with_and_without_turns(project, member):
    client = member("viewer")
    assert 'href="/traces?' in get_text(client, "/")
    send(project, build_trace().spans)
    assert re.search(r"1 trace\s+arrived but made no turn", get_text(client, "/"))
    send(project, answered().document() | {"state": {"is not": "a trace"}})
    assert re.search(r"1 trace\s+without a turn", get_text(client, "/"))


@pytest.mark.parametrize(
    ("records", "reason"),
    [
        (build_trace().spans, "No span has the attributes of a known convention"),
        (build_trace("e", {"gen_ai.operation.name": "embeddings"}).spans, "only embeddings"),
        (build_trace("e", {"openinference.span.kind": "EVALUATOR"}).spans, "only evaluators"),
        (build_trace("p", {"openinference.span.kind": "PROMPT"}).spans, "none is an agent run"),
        (build_trace(child_count=1).spans[:1], "root span has not arrived"),
        (build_trace(end_time_unix_nano=0).spans, "root span is still open"),
        (build_trace(dropped_attributes_count=3).spans, "dropped attributes"),
        (fixture("otlp/openai-v2-content-*/02.logs.pb"), "Only log records have arrived"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_both_pages_give_the_reason(project, member, records, reason):
    send(project, records)
    client = member("viewer")
    assert reason in get_text(client, "/traces")
    assert reason in get_text(client, get_only_trace_url(client))


def test_a_trace_that_becomes_a_turn_leaves_the_list_and_its_links_follow(project, member):
    send(project, (trace := build_trace()).spans)
    url = get_only_trace_url(client := member("viewer"))
    assert client.get(f"/project/{project.name}/traces/{trace.id}")["Location"] == url
    trace.model(trace.spans[0]["span_id"], "Hello.")
    (turn_id,) = send(project, trace.spans).turns
    assert "data-trace" not in get_text(client, "/traces")
    assert client.get(url)["Location"] == f"/turns/{turn_id}"


def test_the_tree_shows_each_span_once_even_in_a_cycle(project, member):
    trace = Trace()
    with trace.span("root") as root, trace.span("child", root) as child, trace.span("leaf", child):
        pass
    with trace.span("cycle", "c" * 16, span_id="c" * 16), trace.span("orphan", "f" * 16):
        pass
    send(project, trace.spans, [trace.spans[2] | {"end_time_unix_nano": 0}])
    text = get_text(client := member("viewer"), get_only_trace_url(client))
    nodes = re.findall(r'Depth (\d+):</span>\s*<span class="clip grow">(\w+)', text)
    assert nodes == [("0", "root"), ("1", "child"), ("2", "leaf"), ("0", "orphan"), ("0", "cycle")]
    assert ">open<" not in text


def test_names_and_attributes_stay_text(project, member):
    markup = '"><img src=x>'
    attributes = {markup: markup, "nested": {"list": [markup]}, "long": "x" * 10**5}
    resource = {"attributes": {"service.name": markup}}
    send(project, build_trace(markup, attributes, error=markup, resource=resource).spans)
    client = member("viewer")
    for url in ("/traces", get_only_trace_url(client)):
        text = get_text(client, url)
        assert "<img" not in text and html.escape(markup) in text and len(text) < 10**5
    assert f"<dd>{html.escape(markup)}</dd>" in text
    assert f'<p class="bad">{html.escape(markup)} happened</p>' in text


@pytest.mark.both_modes
def test_paging_reaches_every_trace(project, member):
    send(project, [span for _ in range(30) for span in build_trace().spans])
    pages = collect_pages(member("viewer"), "/traces", r'data-trace="(\w+)"')
    assert (list(map(len, pages)), len({*pages[0], *pages[1]})) == ([25, 5], 30)


def test_paging_reaches_every_span_of_a_trace_in_several_parts(project, member, monkeypatch):
    monkeypatch.setitem(traces.DETAIL_LIMITS, "max_bytes", 1)
    monkeypatch.setitem(traces.SUMMARY_LIMITS, "max_bytes", 1)
    spans = build_trace(child_count=69).spans
    send(project, spans[:60], spans[60:])
    client = member("viewer")
    assert "too large to summarize" in get_text(client, "/traces")
    pages = collect_pages(client, get_only_trace_url(client), r'data-span="(\w+)"')
    assert list(map(len, pages)) == [50, 10, 10]
    assert {id for page in pages for id in page} == {span["span_id"] for span in spans}


def test_the_count_reads_only_its_own_index(project):
    with CaptureQueriesContext(connection) as queries:
        traces_without_turns.count_traces(project.id, 10)
    plan = connection.cursor().execute(f"EXPLAIN QUERY PLAN {queries[0]['sql']}").fetchall()
    assert "trace_without_turn" in str(plan)


def test_a_new_user_finds_a_trace_and_its_source_from_the_empty_list(page, sender):
    page.goto(sender.home_page)
    spans = build_trace(attributes={"http.route": "/health"}, child_count=2).spans
    assert sender.request("POST", "records", json=spans).status_code == 200
    page.get_by_role("link", name="See the spans and the reason").click()
    page.locator("[data-trace]").click()
    expect(page.locator("[data-span] .fields")).to_contain_text("http.route/health")
    page.get_by_text("As it arrived").first.click()
    expect(page.locator("[data-span] .value").first).to_contain_text("start_time_unix_nano")
    assert_meets_wcag(page)
