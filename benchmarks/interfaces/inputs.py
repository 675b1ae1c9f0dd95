"""Seeded sessions: many short turns, one long turn, or one long thread."""

import itertools
import random
from typing import Any

from turns.examples.writing import Session

START = 1_790_000_000
TOOLS = ("search", "read_file", "get_service", "query")


class Inputs:
    """Each session has new ids and words, so none is known to the studio already."""

    def __init__(self, seed: int) -> None:
        self.chance = random.Random(seed)
        self.words = ["".join(self.chance.choices("abcdefghiklmnoprstu", k=6)) for _ in range(5000)]

    def text(self, words: int) -> str:
        return " ".join(self.chance.choices(self.words, k=words))

    def session(self) -> Session:
        start, user = START + self.chance.randrange(86_400), f"user-{self.chance.randrange(10**9)}"
        return Session(start, user, seed=self.chance.random())

    def call(self) -> tuple[str, dict[str, Any]]:
        return self.chance.choice(TOOLS), {"query": self.text(4)}

    def result(self) -> dict[str, Any]:
        return {"rows": [self.text(8) for _ in range(self.chance.randint(1, 6))]}

    def open_turn(self, calls: int, made: Session | None = None) -> Session:
        made = (made or self.session()).asks(self.text(15))
        for _ in range(calls):
            made.uses(self.call()).gets(self.result())
        return made

    def turn(self, steps: int) -> Session:
        return self.open_turn(steps - 1).replies(self.text(60))

    def thread(self, turns: int) -> Session:
        """Each turn has one to four steps, and one in twenty fails."""
        made = self.session()
        for number in range(turns):
            self.open_turn(self.chance.randint(0, 3), made)
            if number % 20 == 2:
                made.fails("UNAVAILABLE", "The model is overloaded.")
            else:
                made.replies(self.text(60))
        return made

    def threads(self, turns: int) -> list[Session]:
        return [self.thread(5) for _ in range(turns // 5)]

    def citing_thread(self, turns: int) -> Session:
        """Each answer names an order from the turn before, which the rules must look for."""
        made = self.session()
        for number in range(1000, 1000 + turns):
            made.asks(self.text(15)).uses(self.call())
            made.gets({"order": f"ORD-{number + 1}"}, actions={"stateDelta": {"seen": number}})
            made.replies(f"{self.text(60)} It follows ORD-{number}.")
        return made

    def wide_step(self, calls: int) -> Session:
        made = self.open_turn(0).uses(*(self.call() for _ in range(calls)))
        return made.gets(*(self.result() for _ in range(calls))).replies(self.text(60))

    def failing_calls(self, calls: int) -> Session:
        made = self.open_turn(0)
        for _ in range(calls):
            made.uses(self.call()).gets({"error": self.text(8)})
        return made.replies("It is done.")

    def hand_offs(self, count: int) -> Session:
        made = self.open_turn(0)
        for agent in itertools.islice(itertools.cycle(("billing", "ops")), count):
            made.uses(("transfer_to_agent", {"agent_name": agent}))
            made.gets({}, actions={"transferToAgent": agent}).by(agent)
        return made.replies(self.text(60))

    def stages(self, count: int) -> Session:
        made = self.open_turn(0)
        for agent in itertools.islice(itertools.cycle(("writer", "critic")), count):
            made.by(agent).uses(self.call()).gets(self.result()).replies(self.text(20))
        return made

    def delegations(self, count: int) -> Session:
        made = self.open_turn(0)
        for _ in range(count):
            calls = made.uses(("helper", {"request": self.text(4)})).calls
            made.by("helper").replies(self.text(20)).calls = calls
            made.by("ops").gets(self.result())
        return made

    def chunked_answer(self, chunks: int) -> Session:
        made, pieces = self.open_turn(0), [f"{self.text(2)} " for _ in range(chunks)]
        for piece in pieces:
            made.event(0.02, partial=True, content={"role": "model", "parts": [{"text": piece}]})
        return made.replies("".join(pieces))
