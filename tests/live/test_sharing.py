"""An update is read and drawn once, and what is shared is nobody's own."""

import json
from contextlib import AsyncExitStack

import pytest
from asgiref.sync import async_to_sync, sync_to_async
from django.conf import settings
from django.db import connection
from django.test.utils import CaptureQueriesContext

from studio.accounts.credentials import issue_token
from tests.accounts import sockets
from tests.accounts.conftest import person, quick_hashes
from tests.accounts.doing import change
from tests.records import answered, new_project, send
from turns.live import watcher
from turns.models import Act
from turns.record.acts import Did
from turns.store import seals
from turns.store.audit import openings
from turns.web import drawings

__all__ = ["person", "quick_hashes"]
pytestmark = pytest.mark.django_db


def page_socket(project, browser):
    cookie = f"{settings.SESSION_COOKIE_NAME}={browser.session.session_key}"
    return "/ws/pages", f"project={project.name}", {"Cookie": cookie}


def event_socket(project):
    return "/ws/v1/events", "", {"Authorization": f"Bearer {issue_token(project, 'a', 'viewer')}"}


async def heard(socket):
    return json.loads((await socket.receive_output(10))["text"])


async def ask(socket, part, address, zone="UTC"):
    message = json.dumps({"part": part, "address": address, "zone": zone})
    await socket.send_input({"type": "websocket.receive", "text": message})


async def hint(project):
    seal = await sync_to_async(seals.head)(project.id)
    for listener in watcher.listeners[project.id]:
        listener({"type": "sealed", "project": project.id, "seal": seal})


@async_to_sync
async def with_sockets(callers, use):
    async with AsyncExitStack() as stack:
        return await use(*[await stack.enter_async_context(sockets.opened(*c)) for c in callers])


def parts(project, browsers, part, address, zone="UTC"):
    async def use(*opened):
        for socket in opened:
            await ask(socket, part, address, zone)
        return [(await heard(socket))["html"] for socket in opened]

    return with_sockets([page_socket(project, browser) for browser in browsers], use)


def add_turn(project, text="Is checkout healthy?"):
    (id,) = send(project, answered(text)).turns
    return id


def queries_of_an_update(project, callers, follow):
    async def use(*opened):
        for _ in range(2):  # the first update also settles what connecting began
            await sync_to_async(add_turn)(project)
            before = len(await sync_to_async(list)(queries))
            await hint(project)
            await follow(opened)
        return len(await sync_to_async(list)(queries)) - before - 1  # the hint's own

    with CaptureQueriesContext(connection) as queries:
        return with_sockets(callers, use)


def test_the_events_socket_takes_the_same_queries_for_any_number_of_viewers(project):
    async def follow(opened):
        for socket in opened:
            previews = [(await heard(socket))["preview"] for _ in range(2)]
            assert previews == ["Is checkout healthy?", "Yes."]

    one, many = ([event_socket(project) for _ in range(count)] for count in (1, 12))
    assert queries_of_an_update(project, one, follow) == 3
    assert queries_of_an_update(project, many, follow) == 3


@pytest.mark.both_modes
def test_a_page_is_told_and_drawn_with_the_same_queries_for_any_number_of_viewers(project, person):
    async def follow(opened):
        for socket in opened:
            frame = await heard(socket)
            await ask(socket, "turn-list", f"/?project={project.name}")
        for socket in opened:
            assert f'data-cursor="{frame["cursor"]}"' in (await heard(socket))["html"]

    one, many = ([page_socket(project, person("viewer")) for _ in range(n)] for n in (1, 12))
    assert queries_of_an_update(project, many, follow) == queries_of_an_update(project, one, follow)


def test_each_role_and_zone_gets_what_it_would_have_fetched(project, person):
    add_turn(project)
    browsers, address = [person("viewer"), person("reviewer")], f"/?project={project.name}"
    for browser in browsers:
        browser.cookies["zone"] = "Asia/Tokyo"
    headers = {"HX-Request": "true", "HX-Target": "turn-list"}
    fetched = [browser.get(address, headers=headers).text for browser in browsers]
    assert parts(project, browsers, "turn-list", address, "Asia/Tokyo") == fetched
    assert fetched[0] != fetched[1]
    assert parts(project, browsers[:1], "turn-list", address) != fetched[:1]


def test_a_part_that_depends_on_who_reads_it_is_not_shared(project, person):
    author, other, id = person("reviewer"), person("reviewer"), add_turn(project)
    assert all(parts(project, [author, other], "pane", f"/turns/{id}"))
    assert author.post(f"/turns/{id}/comments", {"text": "Mine to edit."}).status_code < 400
    for part, path in [("pane", f"/turns/{id}"), ("inbox-count", "/inbox"), ("none", "/")]:
        assert parts(project, [author, other], part, path) == [None, None]


def test_nothing_but_a_page_of_the_socket_s_own_project_is_drawn(project, person):
    admin, elsewhere = person("admin"), new_project()
    elsewhere.members.create(user=admin.user, role="admin")
    ours, theirs = add_turn(project), add_turn(elsewhere)
    addresses = [f"/turns/{theirs}", f"/?project={elsewhere.name}", f"/turns/{ours}/export"]
    addresses += ["/account", "/api/v1/turns", "//[", "/turns/\0", "/✓", "/?q=✓&from=\0", ""]

    async def use(socket):
        for address in addresses:
            await ask(socket, "pane", address)
        return [(await heard(socket))["html"] for _ in addresses]

    assert not any(
        "<h" in (html or "") for html in with_sockets([page_socket(project, admin)], use)
    )
    assert not Act.objects.filter(action=Did.EXPORTED).exists()


def test_each_receiver_of_a_turn_is_on_its_audit_trail(project, person):
    browsers, id = [person("viewer"), person("viewer")], add_turn(project)
    assert all(parts(project, browsers, "pane", f"/turns/{id}"))
    openings.write()
    opened = Act.objects.filter(action=Did.OPENED, root=id).values_list("actor", flat=True)
    assert sorted(opened) == sorted(browser.user.username for browser in browsers)


def test_somebody_just_removed_gets_no_drawing_even_before_the_hint_comes(project, person):
    admin, staying, leaving = person("admin"), person("viewer"), person("viewer")

    def remove_then_send():
        change(admin, project, f"members/{leaving.member.id}/remove")
        add_turn(project, "Not for the one who left.")

    async def use(*opened):
        for socket in opened:  # so that the feed has settled
            await ask(socket, "approval-count", "/approvals")
            await heard(socket)
        await sync_to_async(remove_then_send)()
        for socket in opened:
            await ask(socket, "turn-list", "/")
        return [(await heard(socket))["html"] for socket in opened]

    kept, lost = with_sockets([page_socket(project, each) for each in (staying, leaving)], use)
    assert "Not for the one who left." in kept
    assert lost is None


def test_a_drawing_that_took_long_does_not_hold_up_the_next(project, person, monkeypatch):
    monkeypatch.setattr(drawings, "REST_PER_DRAWING", 10**6)
    monkeypatch.setattr(drawings, "LONGEST_REST_S", 0.1)

    async def use(socket):
        for text in ("The first.", "The second."):
            await sync_to_async(add_turn)(project, text)
            await hint(project)
            await heard(socket)
            await ask(socket, "turn-list", "/")
            assert text in (await heard(socket))["html"]

    with_sockets([page_socket(project, person("viewer"))], use)


def test_inboxes_are_touched_only_by_what_can_change_one(project, person):
    reviewer, id = person("reviewer"), add_turn(project)

    def mention():
        reviewer.post(f"/turns/{id}/comments", {"text": f"@{reviewer.user.username}"})

    async def use(socket):
        touched = []
        for happening in (lambda: add_turn(project), mention):
            await sync_to_async(happening)()
            await hint(project)
            touched.append("inboxes" in (await heard(socket))["touched"])
        return touched

    assert with_sockets([page_socket(project, reviewer)], use) == [False, True]


@pytest.mark.parametrize(
    "message", [{"text": "{}"}, {"text": '{"a":' + "[" * 9000}, {"bytes": b"\xff"}]
)
def test_any_other_message_closes_a_page_s_socket_with_the_cause(project, person, message):
    async def use(socket):
        await socket.send_input({"type": "websocket.receive", **message})
        return await heard(socket), await socket.receive_output(10)

    said, closed = with_sockets([page_socket(project, person("viewer"))], use)
    assert "must name a part" in said["error"]
    assert closed["code"] == 4422
