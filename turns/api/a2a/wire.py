"""Hands a Django request to the SDK's JSON-RPC dispatcher, and its answer back."""

import asyncio
import json
import logging
from collections.abc import AsyncIterable, AsyncIterator
from typing import Any

from a2a.server.routes.jsonrpc_dispatcher import JsonRpcDispatcher
from asgiref.sync import async_to_sync
from django.http import HttpResponse, HttpResponseBase, JsonResponse, StreamingHttpResponse
from sse_starlette.sse import EventSourceResponse
from starlette.requests import Request

from studio import outages
from turns.api.a2a.handler import Handler
from turns.api.a2a.tasks import Tasks

KEEP_ALIVE_S = 3  # under the 5 s for which an httpx client waits by default

# It logs a traceback for each bad request. The caller is told, and the handler logs its own faults.
logging.getLogger("a2a").setLevel(logging.CRITICAL)


def answer(body: bytes, version: str, tasks: Tasks) -> HttpResponseBase:
    async def receive() -> dict[str, Any]:
        return {"type": "http.request", "body": body}

    request = Request({"type": "http", "headers": [(b"a2a-version", version.encode())]}, receive)
    dispatcher = JsonRpcDispatcher(handler := Handler(tasks), enable_v0_3_compat=True)
    try:
        response = async_to_sync(dispatcher.handle_requests)(request)
    except UnicodeEncodeError:  # the SDK's answer repeats a part of the request, such as its id
        error = {"code": -32600, "message": "the request holds half of a surrogate pair"}
        return JsonResponse({"jsonrpc": "2.0", "id": None, "error": error})
    if not isinstance(response, EventSourceResponse):
        return _whole(_blamed(bytes(response.body).decode(), handler), response.status_code)
    unbuffered = {"X-Accel-Buffering": "no"}
    frames = _frames(response.body_iterator, handler)
    return StreamingHttpResponse(frames, content_type="text/event-stream", headers=unbuffered)


def _blamed(reply: str, handler: Handler) -> str:
    """What the SDK cannot translate from 0.3, such as a huge number, it takes for its own fault."""
    if handler.is_reached or (error := (document := json.loads(reply))["error"])["code"] != -32603:
        return reply
    return json.dumps(document | {"error": error | {"code": -32602}})


def _whole(body: str, status: int) -> HttpResponse:
    """The SDK sends every error with 200, which nothing would retry."""
    error = json.loads(body).get("error", {})
    if error.get("message") in (outages.NO_DATABASE, outages.NO_SPACE):
        retry = {"Retry-After": outages.RETRY_AFTER_S}
        return HttpResponse(body, "application/json", 503, headers=retry)
    return HttpResponse(body, "application/json", status)


async def _frames(events: AsyncIterable[Any], handler: Handler) -> AsyncIterator[str]:
    each = aiter(events)
    while True:
        coming = asyncio.ensure_future(anext(each, None))
        try:
            while not (await asyncio.wait([coming], timeout=KEEP_ALIVE_S))[0]:
                yield ":\n"  # with no blank line, which some clients take for an empty event
        finally:
            coming.cancel()
        if (event := coming.result()) is None:
            return
        yield f"data: {_marked_final(_blamed(event['data'], handler))}\n\n"


def _marked_final(data: str) -> str:
    """In 0.3 the update that ends a stream says so. The SDK omits that for a task that waits."""
    frame = json.loads(data)
    result = frame.get("result", {})
    if "final" in result and result["status"]["state"] == "input-required":
        result["final"] = True
    return json.dumps(frame)
