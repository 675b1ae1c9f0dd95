import base64
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils.html import strip_tags

from tests.records import CASES, answered, case_name, expected, fixture, long_turn, send, session
from turns.models import Turn
from turns.web import markup

TABS = ("", "/records", "/events", "/state", "/task")
MARKUP = "<script>x</script><img src=//elsewhere.example/a>{{ 7|add:7 }}\"'"


@pytest.fixture
def get(member):
    client = member()

    def html(path, part=None):
        headers = {"HX-Request": "true", "HX-Target": part} if part else {}
        response = client.get(path, follow=True, headers=headers)
        assert response.status_code == 200
        return response.content.decode()

    return html


def words(html):
    return " ".join(strip_tags(html).split())


def every_page(project):
    rows = Turn.objects.filter(project=project).exclude(thread=None, parent=None)
    yield from ("/", "/events")
    for row in rows:  # a child's other tabs show its root turn
        yield from (f"/turns/{row.id}{tab}" for tab in (TABS if row.is_root else ("", "/events")))
    yield from {f"/threads/{row.thread_id}" for row in rows if row.thread_id}


@pytest.mark.parametrize("case", CASES, ids=case_name)
def test_every_view_of_every_real_record_is_drawn_whole(get, project, case):
    send(project, *((case / name).read_bytes() for name in expected(case)["files"]))
    for path in every_page(project):
        html = get(path, "pane" if path.endswith(TABS[1:]) else None)
        ids = re.findall(r'\sid="([^"]*)"', html)
        assert len(ids) == len(set(ids)), path
        assert not re.search(r"(?<!: )\bNone\b", words(html)), path


@pytest.mark.both_modes
def test_markup_in_any_field_stays_text(get, project):
    made = session(user=MARKUP, agent=MARKUP)
    made.asks(MARKUP, {"inlineData": {"data": "AAAA", "mimeType": MARKUP, "displayName": MARKUP}})
    made.uses((MARKUP, {MARKUP: MARKUP}), thought=MARKUP, modelVersion=MARKUP, finishReason=MARKUP)
    changes = {"stateDelta": {MARKUP: MARKUP}, "artifactDelta": {MARKUP: 1}}
    made.gets({MARKUP: MARKUP * 20}, actions=changes | {"transferToAgent": MARKUP + "2"})
    made.by(MARKUP + "2").replies(MARKUP).fails(MARKUP, MARKUP)
    send(project, made.document() | {"appName": MARKUP, "id": MARKUP})
    for path in [
        *every_page(project),
        f"/?q={MARKUP}&agent={MARKUP}&since={MARKUP}&after={MARKUP}",
    ]:
        html = get(path)
        assert "&lt;script&gt;x" in html
        assert "<script>x" not in html
        assert "<img src=//" not in html


@pytest.mark.parametrize(
    "text", ["![a](https://elsewhere.example/a.png)", "[a](javascript:alert(1))", "[a](/sign-out/)"]
)
def test_markdown_loads_nothing_and_links_only_to_the_web(text):
    html = markup.rendered(text, "markdown")
    assert "<img" not in html
    assert all(url.startswith("https://") for url in re.findall(r'href="([^"]*)', html))


def test_json_keeps_every_digit():
    assert "12345678901234567890123" in markup.rendered('{"n": 12345678901234567890123}', "json")


def test_only_plain_images_are_served_as_what_they_claim(member, project):
    kinds = ("image/png", "image/svg+xml", "text/html")
    data = base64.b64encode(b"\xff<script>x</script>").decode()
    files = [{"inlineData": {"mimeType": kind, "data": data}} for kind in kinds]
    (id,) = send(project, session().asks("Look.", *files)).turns
    client = member()
    links = re.findall(r'href="([^"]*/files/[^"]*)"', client.get(f"/turns/{id}").content.decode())
    served = [client.get(link.replace("&amp;", "&"))["Content-Type"] for link in links]
    assert served == ["image/png", "application/octet-stream", "application/octet-stream"]


@pytest.mark.both_modes
def test_a_long_failed_turn_opens_on_the_step_that_failed(get, project):
    (id,) = send(project, long_turn(230).fails("MODEL_UNAVAILABLE", "No answer.")).turns
    html = get(f"/turns/{id}")
    assert re.findall(r'data-step="(\d+)"', html) == [str(n) for n in range(201, 232)]
    assert re.findall(r'data-step="(\d+)" data-focus>\s*<details open', html) == ["231"]
    assert "The turn failed at step 231." in words(html)
    assert re.search(r"data-error-code>MODEL_UNAVAILABLE</code><div[^>]*>No answer\.", html)


def test_a_late_step_and_its_call_are_fetched_when_they_are_unfolded(get, project):
    (id,) = send(project, long_turn(12).replies("Done.")).turns
    html = get(f"/turns/{id}")
    assert html.count(">Attempts<") == html.count(">Arguments<") == 10
    *_, step, call, _ = (
        each.replace("&amp;", "&") for each in re.findall(r'"(\S*/inside\S*)"', html)
    )
    assert f"/turns/{id}/steps/12/request" in get(step)
    assert re.search("Arguments.*number: 11 Result ok.*found: 11", words(get(call)))
    assert get(f"/turns/{id}?step=12").count(">Arguments<") == 11


def test_a_turn_that_failed_in_a_child_shows_the_childs_step(get, project):
    failed = list(send(project, fixture("adk/17-*/session-1.json")).turns)[1]
    text = words(get(f"/turns/{failed}"))
    assert "The turn failed in water_expert, at step 1." in text
    assert "Where water_expert stopped: Step 1 model → no reply" in text


def test_state_shows_what_an_earlier_turn_had_left(get, project):
    made = session().asks("a").replies("x", actions={"stateDelta": {"colour": "red"}})
    made.asks("b").replies("y", actions={"stateDelta": {"colour": "blue"}})
    second = list(send(project, made).turns)[1]
    assert 'colour "red" "blue"' in words(get(f"/turns/{second}/state"))


def test_the_list_pages_both_ways(get, project):
    send(project, *(answered(start=1_790_000_000 + 60 * number) for number in range(120)))

    def follow(html, rel):
        query = re.search(rf'rel="{rel}" href="([^"]*)"', html)[1].replace("&amp;", "&")
        return get("/" + query, "app")

    def rows(html):
        return re.findall(r'data-turn="(\w+)"', html)

    pages = [get("/", "app")]
    pages += [second := follow(pages[0], "next"), follow(second, "next")]
    assert len({id for html in pages for id in rows(html)}) == 120
    assert [rows(follow(html, "prev")) for html in pages[1:]] == [rows(html) for html in pages[:2]]

    first_screen = get("/")  # whose own link skips nothing
    whole = rows(pages[0]) + rows(pages[1])
    assert rows(first_screen) + rows(follow(first_screen, "next")) == whole[:70]


@pytest.mark.parametrize("path", ["/", "/events", *(f"/turns/{{}}{tab}" for tab in TABS)])
def test_a_page_takes_no_more_queries_for_more_turns_and_steps(get, project, path):
    def queries(steps):
        id, *_ = send(project, *(long_turn(steps) for _ in range(steps))).turns
        with CaptureQueriesContext(connection) as captured:
            get(path.format(id))
        assert not [query for query in captured if query["sql"].startswith(("INSERT", "UPDATE"))]
        return len(captured)

    assert queries(1) == queries(30)


@pytest.mark.parametrize(
    "query", ["from=99999999999999999&step=-1", "kind=%00&author=%00", "since=0001-01-01&through=x"]
)
def test_nonsense_in_the_address_breaks_no_page(get, project, query):
    send(project, answered())
    for path in every_page(project):
        assert "Turn Studio" in get(f"{path}?{query}")


@pytest.mark.parametrize(("path", "most"), [("/", 20), ("/turns/{}", 40)])
def test_the_list_and_a_turn_take_few_queries(get, project, path, most):
    (id,) = send(project, long_turn(60).replies("Done.")).turns
    with CaptureQueriesContext(connection) as captured:
        get(path.format(id))
    assert len(captured) <= most
