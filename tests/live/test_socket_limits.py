"""What a real server does with a viewer that stalls, and with one that asks too much."""

import json
import socket
import subprocess
import sys
from contextlib import ExitStack
from itertools import islice

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.frames import Frame, Opcode

from tests.records import answered, session
from tests.services import eventually
from tests.studios import MANAGE
from turns.api.sockets import FRAMES_AT_ONCE
from turns.record import limits

HANDSHAKE = (
    "GET /ws/v1/events?cursor={cursor} HTTP/1.1\r\nHost: 127.0.0.1\r\nUpgrade: websocket\r\n"
    "Connection: Upgrade\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"
    "Sec-WebSocket-Version: 13\r\nAuthorization: {Authorization}\r\n\r\n"
)
EVENTS = 6000  # whose frames are more than the 4 MB that the kernel will hold for a socket
REVOKE = """
import sys, django
django.setup()
from studio.accounts.credentials import Token, revoke_token
revoke_token(Token.objects.get(project__name=sys.argv[1]), "tests")
"""


def raw_socket(sender, cursor="", **headers):
    """It reads nothing until the test does."""
    raw = socket.socket()
    raw.settimeout(30)
    raw.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**16)
    raw.connect(("127.0.0.1", sender.studio.port))
    raw.sendall(HANDSHAKE.format(cursor=cursor, **sender.headers | headers).encode())
    return raw


def status_of(raw):
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        head += raw.recv(1)
    return head.split(b"\r\n")[0].decode()


def cursors_from(raw):
    """Until the server closes the socket."""
    with raw.makefile("rb") as stream:
        while True:
            first, size = stream.read(2)
            payload = stream.read(int.from_bytes(stream.read(2)) if size == 126 else size)
            if first & 0xF == Opcode.CLOSE:
                return
            if first & 0xF == Opcode.TEXT:
                yield json.loads(payload)["cursor"]


def test_nothing_piles_up_for_a_stalled_viewer_who_delays_nobody_and_catches_up(sender):
    made = session().asks("Go.")
    for number in range(EVENTS - 1):
        content = {"role": "user", "parts": [{"text": f"{number} " + "🙂" * 400}]}
        made.event(0, author="user", content=content)
    with ExitStack() as stack:
        reading = stack.enter_context(sender.events(max_queue=None))
        returning, revoked = (stack.enter_context(raw_socket(sender)) for _ in range(2))
        assert "101" in status_of(returning) and "101" in status_of(revoked)
        sender.send(made.document())
        expected = [json.loads(reading.recv(30))["cursor"] for _ in range(EVENTS)]
        sender.send(answered().document())
        expected += [json.loads(reading.recv(10))["cursor"] for _ in range(2)]
        assert list(islice(cursors_from(returning), len(expected))) == expected

        # Whatever comes after this was waiting in a buffer: the kernel's, and one batch.
        command = [sys.executable, "-c", REVOKE, sender.name]
        subprocess.run(command, env=sender.studio.env, cwd=MANAGE.parent, check=True)
        held = list(cursors_from(revoked))
    assert held == expected[: len(held)]
    assert len(held) <= EVENTS - FRAMES_AT_ONCE


def test_a_long_message_closes_the_socket(sender):
    with sender.events() as viewer:
        viewer.send("x" * limits.SOCKET_MESSAGE_BYTES)
        sender.send(answered().document())
        assert viewer.recv(10) and viewer.recv(10)
        viewer.send("x" * (limits.SOCKET_MESSAGE_BYTES + 1))
        with pytest.raises(ConnectionClosed, match="1009"):
            viewer.recv(10)


def test_a_flood_of_messages_closes_the_socket(sender):
    with raw_socket(sender) as raw:
        assert "101" in status_of(raw)
        raw.sendall(Frame(Opcode.TEXT, b"x").serialize(mask=True) * 1000)
        assert raw.recv(100)[2:] == (4429).to_bytes(2) + b"too many messages at once"


@pytest.mark.long
def test_one_socket_too_many_is_refused_before_its_token_is_read(own_studio):
    sender = own_studio().start().project()
    with ExitStack() as stack:
        for _ in range(limits.SOCKETS):
            last = stack.enter_context(raw_socket(sender))
            assert "101" in status_of(last)
        with raw_socket(sender, Authorization="Bearer none") as extra:
            assert status_of(extra).endswith("503 this server holds at most 800 sockets")
        assert sender.request("GET", "stats").status_code == 200
        last.close()
        eventually(lambda: "101" in status_of(stack.enter_context(raw_socket(sender))))
    assert "Traceback" not in sender.studio.log
