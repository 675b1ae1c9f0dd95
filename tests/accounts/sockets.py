"""Opens the studio's sockets inside the test's own process and transaction."""

from contextlib import asynccontextmanager, nullcontext
from unittest.mock import patch

from asgiref.testing import ApplicationCommunicator

from studio.asgi import application


@asynccontextmanager
async def opened(path, query, headers):
    """Yields the socket, or None if it was refused. Hints are left to the test."""
    headers = {"Host": "localhost", "Origin": "http://localhost"} | headers
    scope = {
        "type": "websocket",
        "path": path,
        "query_string": query.encode(),
        "headers": [(name.lower().encode(), value.encode()) for name, value in headers.items()],
    }
    with (
        patch("turns.live.watcher.start"),
        patch("channels.db.close_old_connections"),
        patch("turns.live.feeds.ThreadSensitiveContext", nullcontext),
        patch("turns.web.drawings.ThreadSensitiveContext", nullcontext),
    ):
        socket = ApplicationCommunicator(application, scope)
        await socket.send_input({"type": "websocket.connect"})
        answer = await socket.receive_output(10)
        try:
            yield socket if answer["type"] == "websocket.accept" else None
        finally:
            await socket.send_input({"type": "websocket.disconnect", "code": 1000})
            await socket.wait(10)
