"""Calls a studio's agent through the official client, or as bare JSON-RPC."""

import asyncio
import secrets
from contextlib import aclosing, asynccontextmanager

import httpx
from a2a import types
from a2a.client import ClientConfig, create_client
from google.protobuf.json_format import MessageToDict, ParseDict

from tests.studios import PLAIN_HTTP, Sender


def another(sender, name, *options, role="operator"):
    token = sender.studio.output("token", name, "--project", sender.name, "--role", role, *options)
    return Sender(sender.studio, sender.name, token)


def message(*parts, **ids):
    parts = [{"text": part} if isinstance(part, str) else {"data": part} for part in parts]
    return {"messageId": secrets.token_hex(8), "role": "ROLE_USER", "parts": parts, **ids}


def state(task):
    return task["status"]["state"].removeprefix("TASK_STATE_").lower()


def answer(task):
    return task["artifacts"][0]["parts"][0]["text"]


class Caller:
    """Takes and gives JSON, which the SDK's types check on the way."""

    def __init__(self, sender, agent):
        self.headers, self.url = sender.headers, f"{sender.studio.url}/a2a/{agent}"

    @asynccontextmanager
    async def client(self, **config):
        async with httpx.AsyncClient(headers=self.headers, **PLAIN_HTTP) as http:
            yield await create_client(self.url, ClientConfig(httpx_client=http, **config))

    def send(self, sent, **config):
        request = ParseDict({"message": sent}, types.SendMessageRequest())
        return self._frames("send_message", request, streaming=False, **config)[0]["task"]

    def stream(self, sent, each=lambda frame: False):
        request = ParseDict({"message": sent}, types.SendMessageRequest())
        return self._frames("send_message", request, each)

    def subscribe(self, id, each=lambda frame: False):
        return self._frames("subscribe", types.SubscribeToTaskRequest(id=id), each)

    def get(self, id, **more):
        return self._call("get_task", types.GetTaskRequest(id=id, **more))

    def cancel(self, id):
        return self._call("cancel_task", types.CancelTaskRequest(id=id))

    def list(self, **filters):
        return self._call("list_tasks", types.ListTasksRequest(**filters))

    def post(self, **options):
        headers = self.headers | {"A2A-Version": "1.0"} | options.pop("headers", {})
        return httpx.post(self.url, headers=headers, **PLAIN_HTTP, **options)

    def _call(self, method, request):
        async def call():
            async with self.client() as client:
                return MessageToDict(await getattr(client, method)(request))

        return asyncio.run(call())

    def _frames(self, method, request, each=lambda frame: False, **config):
        """Hangs up at the first frame for which `each` returns True."""

        async def read():
            frames = []
            async with (
                self.client(**config) as client,
                aclosing(getattr(client, method)(request)) as stream,
            ):
                async for frame in stream:
                    frames.append(MessageToDict(frame))
                    if each(frames[-1]) is True:
                        break
            return frames

        return asyncio.run(read())
