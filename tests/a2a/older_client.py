"""Uses a studio through a2a-sdk 0.3, in an environment of its own, and prints what it saw."""

import asyncio
import json
import sys
from uuid import uuid4

import httpx
from a2a import types
from a2a.client import A2ACardResolver, ClientConfig, ClientFactory
from a2a.client.errors import A2AClientJSONRPCError


def message(part, **ids):
    return types.Message(message_id=uuid4().hex, role="user", parts=[part], **ids)


async def last(events):
    return [event async for event in events][-1]


async def main(url, authorization):
    headers, seen = {"Authorization": authorization}, {}
    async with httpx.AsyncClient(headers=headers, trust_env=False, timeout=30) as http:
        card = await A2ACardResolver(http, url).get_agent_card()
        plain, streaming = (
            ClientFactory(ClientConfig(httpx_client=http, streaming=streams)).create(card)
            for streams in (False, True)
        )
        task, _ = await last(plain.send_message(message({"text": "List the open incidents."})))
        seen["sent"] = task.status.state, task.artifacts[0].parts[0].root.text
        seen["got"] = await plain.get_task(types.TaskQueryParams(id=task.id)) == task

        restart = {"text": "Restart checkout."}
        asked = message(restart, context_id=task.context_id)
        waiting, update = await last(streaming.send_message(asked))
        seen["streamed"] = waiting.status.state, update.final, waiting.context_id == task.context_id
        call = waiting.status.message.parts[1].root.data["id"]
        decision = {"data": {"call": call, "approved": True, "reason": "Agreed."}}
        done, _ = await last(plain.send_message(message(decision, task_id=waiting.id)))
        seen["approved"] = done.status.state

        waiting, _ = await last(plain.send_message(message(restart)))
        named = types.TaskIdParams(id=waiting.id)
        async for _, update in streaming.resubscribe(named):
            if update is None:
                seen["cancelled"] = (await plain.cancel_task(named)).status.state
        seen["followed"] = update.status.state, update.final
        try:
            await plain.get_task(types.TaskQueryParams(id="unknown"))
        except A2AClientJSONRPCError as error:
            seen["unknown"] = error.error.code
    print(json.dumps(seen))


asyncio.run(main(*sys.argv[1:]))
