"""Real ADK agents on a scripted model."""

from contextlib import aclosing

from google.adk.agents import LlmAgent, RunConfig
from google.adk.apps import App
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import InMemoryRunner
from google.genai import types

from tests.client.programs import Gate


class Scripted(BaseLlm):
    """Plays its script up to the next whole reply, waiting at gates and raising exceptions."""

    model: str = "scripted"
    script: list

    async def generate_content_async(self, llm_request, stream=False):
        while True:
            line = self.script.pop(0)
            if isinstance(line, Gate):
                await line.passed()
            elif isinstance(line, Exception):
                raise line
            else:
                yield line
                if not line.partial:
                    return


def reply(*parts, **options):
    usage = types.GenerateContentResponseUsageMetadata(
        prompt_token_count=10, candidates_token_count=2
    )
    content = types.Content(role="model", parts=list(parts))
    return LlmResponse(content=content, usage_metadata=usage, **options)


def says(text):
    return reply(types.Part(text=text), finish_reason="STOP")


def streams(text, thought=None):
    return reply(types.Part(text=text, thought=thought), partial=True)


def calls(*names, **arguments):
    return reply(*(types.Part.from_function_call(name=name, args=arguments) for name in names))


def agent(name, *script, **options):
    return LlmAgent(name=name, model=Scripted(script=list(script)), **options)


class Chat:
    def __init__(self, root, plugin):
        self.runner = InMemoryRunner(app=App(name="shop", root_agent=root, plugins=[plugin]))
        self.ids = {"user_id": "ann", "session_id": "s1"}

    async def session(self):
        service = self.runner.session_service
        found = await service.get_session(app_name="shop", **self.ids)
        return found or await service.create_session(app_name="shop", **self.ids)

    async def ask(self, message="Where is my order?", until=lambda event: False, **config):
        await self.session()
        part = types.Part(text=message) if isinstance(message, str) else message
        content = types.Content(role="user", parts=[part])
        run = self.runner.run_async(**self.ids, new_message=content, run_config=RunConfig(**config))
        async with aclosing(run) as events:
            async for event in events:
                if until(event):
                    break
