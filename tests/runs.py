"""Runs turns in memory, with every part of the runner replaced."""

import asyncio
from collections import defaultdict

import msgspec

from turns.record.events import Usage
from turns.record.fold import fold
from turns.record.outcomes import Outcome
from turns.runner.agents import App
from turns.runner.chain import Clock, ModelChain
from turns.runner.runner import Runner
from turns.runner.scribe import Scribe
from turns.runner.setting import Parts
from turns.runner.tools import Ambient
from turns.runner.transcript import CallRequest, ModelMessage, Response
from turns.runner.work import Envelope, Past, Work

AMBIENT = Ambient("project", "tester")


def says(text, finish="stop"):
    return Response(ModelMessage(text), finish, Usage(100, 10))


def calls(*asked):
    """Each is a tool's name, or its name and arguments."""
    pairs = [(each, {}) if isinstance(each, str) else each for each in asked]
    requests = tuple(CallRequest("same-id", name, arguments) for name, arguments in pairs)
    return Response(ModelMessage(calls=requests), "tool_call", Usage(100, 10))


class Queued:
    """A model with a list of replies, or exceptions, for each agent."""

    def __init__(self, name="queued", **replies):
        self.name, self.replies, self.requests = name, replies, []

    async def reply(self, request, on_text):
        self.requests.append(request)
        reply = self.replies[request.agent].pop(0)
        if isinstance(reply, Exception):
            raise reply
        if callable(reply):
            return await reply()
        on_text(reply.message.text)
        return reply


class NoWaiting(Clock):
    def __init__(self):
        self.pauses = []

    async def sleep(self, seconds):
        self.pauses.append(seconds)


class Bench:
    """One thread. It is the runner's sink and shelf too."""

    def __init__(self, app, *models, writes=True):
        self.app, self.past, self.clock = app, Past(), NoWaiting()
        self.batches, self.streamed, self.lists = [], [], defaultdict(list)
        chain = ModelChain(models or [app.script])
        self.runner = Runner(Parts(app, chain, self, self, self.clock, writes))

    @classmethod
    def of(cls, agent, *models, writes=True, **options):
        return cls(App("tests", [agent], **options), *models, writes=writes)

    async def record(self, batch):
        self.batches.append(batch)

    def stream(self, agent, text):
        self.streamed.append(text)

    def read(self, name):
        return list(self.lists[name])

    def add(self, name, value):
        self.lists[name].append(value)

    @property
    def work(self):
        return msgspec.json.decode(self.batches[-1].work, type=Work)

    @property
    def events(self):
        return [event for batch in self.batches for event in batch.events]

    @property
    def folded(self):
        return fold(self.events, [0] * len(self.events), live=True)

    def run(self, message="Go.", agent=None, budget=None):
        self.agent, self.batches = self.app.agent(agent or self.app.agents[0].name), []
        envelope = Envelope(message, self.past)
        return self._until_done(self.runner.run_turn(self.agent, AMBIENT, envelope, budget))

    def resume(self):
        return self._until_done(self.runner.resume(self.agent, self.work, self.past))

    def decide(self, approved, reason="Checked."):
        scribe = Scribe(self.work, self.app.policies, self.clock)
        for run, call in list(scribe.work.root.pending()):
            scribe.decided(run, call, "operator", approved, reason)
        self.batches.append(scribe.take())
        return self.resume()

    def cancel(self):
        scribe = Scribe(self.work, self.app.policies, self.clock)
        ending = scribe.cancel("operator")
        self.batches.append(scribe.take())
        self.past = self.work.leaves(self.past)
        return ending

    def _until_done(self, running):
        ending = asyncio.run(running)
        assert self.folded.turns[0].outcome is ending.outcome
        if ending.outcome is not Outcome.WAITING:
            self.past = self.work.leaves(self.past)
        return ending
