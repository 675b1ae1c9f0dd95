"""Whatever a record says stays text: in pages, sockets, terminals, CSV and reports."""

import csv
import io
import json
import re
import socket
from contextlib import suppress
from html.parser import HTMLParser
from select import select

import pytest
from django.core.management import CommandError, call_command
from playwright.sync_api import expect

from tests.limits.samples import RUNS, edited, places
from tests.limits.visits import addresses, admin_of, visited
from tests.records import answered, fixture, send
from turns.models import RootTurn
from turns.review import comments

SAMPLES = [
    "adk/26-*/session-1.json",  # files, code and thoughts
    "adk/20-*/session-1.json",  # approvals, which the audit trail lists
    "a2a/08-*/task-1.json",
]
# Changing these would only have the record refused.
STRUCTURE = re.compile(
    r"(?i)(role|kind|type|state|key|bytes|raw|data|finish_?reason|.*time.*|(trace|span).?id)$"
)
VOCABULARY = re.compile(r"adk_.*|function_.*|chat|invoke_agent|execute_tool|[A-Z_]+")
ADDRESS = re.compile(r"(?i).*(uri|url)$")
ESCAPES = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f]")


def hostile(host):
    return (
        f"=1+1 \"' data-taint=1 '\" data-taint=1 ></textarea></title>--><x-taint><img src={host}/a>"
        "{{ 'was'|add:'Evaluated' }}{% debug %}\x1b]0;title\x07\x9b2J"
        f"\n\n![b]({host}/b) [c](javascript:alert(1)) <link rel=prefetch href={host}/d>"
    )


def tainted(data, host="http://127.0.0.1:9"):
    """The same record, with something hostile in each text, name and id."""

    def taint(values):
        for holder, key in reversed(list(places(values))):
            if isinstance(value := holder[key], str) and not VOCABULARY.fullmatch(value):
                if ADDRESS.match(str(key)):
                    holder[key] = f"{host}/file.png"
                elif not STRUCTURE.match(str(key)):
                    holder[key] = hostile(host) + value
            elif isinstance(value, dict) and key in ("args", "response", "stateDelta", "metadata"):
                value[hostile(host)] = hostile(host)

    return edited(data, taint)


class Inert(HTMLParser):
    def handle_starttag(self, tag, attributes):
        assert tag != "x-taint"
        for name, value in attributes:
            assert "taint" not in name
            assert not name.startswith("on")
            if name in ("src", "href", "action", "hx-get", "hx-post") and value:
                is_link = tag == "a" and "noreferrer" in dict(attributes).get("rel", "")
                assert re.match(r"https?:|mailto:" if is_link else r"/(?![/\\])|[#?]", value)


def check_everything_shown(project):
    shown = ""
    for address, response, body in visited(admin_of(project), addresses(project), later=2):
        kind = response["Content-Type"]
        if kind.startswith("text/html"):
            Inert().feed(body)
            assert "wasEvaluated" not in body, address
            shown += body
        elif kind.startswith("text/csv"):
            cells = [cell for row in csv.reader(io.StringIO(body)) for cell in row]
            assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]
        assert response["X-Content-Type-Options"] == "nosniff"
    return shown


@pytest.mark.parametrize("sample", SAMPLES[1:3])
def test_in_pages_reports_and_csv(project, sample):
    receipt = send(project, tainted(fixture(sample)))
    assert not receipt.refusals
    comments.add(project.id, "reviewer-a", next(iter(receipt.turns)), hostile("//127.0.0.1:9"))
    assert "&lt;x-taint&gt;" in check_everything_shown(project)


@pytest.mark.long
@pytest.mark.parametrize("run", RUNS, ids=lambda run: f"{run[0].parent.name}/{run[0].name}")
def test_in_the_pages_of_every_sample(project, run):
    send(project, *(tainted(path.read_bytes()) for path in run))
    check_everything_shown(project)


def test_in_terminals(project, capfd, tmp_path):
    (path := tmp_path / "\x1b[2J.jsonl").write_bytes(
        b"\n".join([tainted(fixture(SAMPLES[1])), json.dumps({hostile(""): 1}).encode()])
    )
    send(project, answered(hostile("")))
    id = RootTurn.objects.get(project=project).id
    checkpoint = dict.fromkeys(["project", "time", "digest", "signature", "key"], hostile(""))
    (saved := tmp_path / "checkpoint").write_text(json.dumps(checkpoint | {"seal": 1}))
    of_project = ["--project", project.name]
    for command in (
        ["ingest", path, *of_project],
        ["turns", *of_project],
        ["turns", "--json", *of_project],
        ["export", *of_project],
        ["export", id, "--bundle", *of_project],
        ["verify", "--checkpoint", saved],
    ):
        with suppress(SystemExit, CommandError):
            call_command(*map(str, command))
        printed = "".join(capfd.readouterr())
        assert "=1+1" in printed, command
        assert not ESCAPES.search(printed), command


def test_in_sockets_and_a_browser_which_fetches_from_no_other_host(page, sender, tmp_path):
    """The fixture also fails if the policy had to block something, which is the second guard."""
    with socket.create_server(("127.0.0.1", 0)) as other, sender.events() as events:
        host = f"http://127.0.0.1:{other.getsockname()[1]}"
        page.goto(f"{sender.studio.url}/events?project={sender.name}")
        turns = [sender.send(tainted(fixture(sample), host)) for sample in SAMPLES[::2]]
        assert any("<x-taint>" in json.loads(frame)["preview"] for frame in events)
        expect(page.locator("body")).to_contain_text("<x-taint>")
        (report := tmp_path / "bundle.html").write_bytes(
            page.request.get(f"{turns[0]}/bundle").body()
        )
        for address in (None, *turns, f"{turns[1]}/task", report.as_uri()):
            if address:
                page.goto(address)
            page.evaluate("document.querySelectorAll('details').forEach((d) => (d.open = true))")
            assert page.locator("x-taint, [data-taint]").count() == 0
        assert not select([other], [], [], 0.2)[0]
