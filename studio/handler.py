"""Django's ASGI handler, for a site whose middleware and views are all synchronous."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from asgiref.sync import ThreadSensitiveContext, sync_to_async
from django.core.handlers.asgi import ASGIHandler
from django.http import HttpRequest, HttpResponseBase

IDLE_THREADS = 32
BODY = "studio.body"  # in a scope: the file that the server has put the whole body in


class Handler(ASGIHandler):
    """Crosses from the event loop to the request's thread once.

    Django's own goes back and forth for each `process_view` and for the view, and each crossing
    waits behind whatever else the loop and the other threads are doing.
    """

    def __init__(self) -> None:
        super().__init__()
        self._idle: list[ThreadPoolExecutor] = []

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        """A request has a thread to itself, and leaves it to the next once all its work is done."""
        thread = self._idle.pop() if self._idle else ThreadPoolExecutor(1, "request")
        is_free = False
        try:
            async with ThreadSensitiveContext(executor=thread):
                await self.handle(scope, receive, send)
            is_free = True
        finally:
            if is_free and len(self._idle) < IDLE_THREADS:
                self._idle.append(thread)
            else:
                thread.shutdown(wait=False)

    def create_request(self, scope: Any, body_file: Any) -> Any:
        return super().create_request(scope, scope.get(BODY, body_file))

    def load_middleware(self, is_async: bool = False) -> None:
        super().load_middleware(is_async=False)

    async def get_response_async(self, request: HttpRequest) -> HttpResponseBase:
        return await sync_to_async(self.get_response)(request)
