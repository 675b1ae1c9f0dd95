"""What the rules and the verdict read of one root turn."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

from turns.record.content import Content, Parts
from turns.record.turns import ROOT, Step, ToolCall, Turn


@dataclass(frozen=True, slots=True)
class Evidence:
    """Of each turn's steps it holds only the last, so a long turn costs no more than its calls."""

    turns: dict[str, Turn]  # by key, in the order that they were opened
    last_steps: dict[str, Step]
    calls: dict[str, list[ToolCall]]
    whole: Callable[[Content], str]

    @classmethod
    def of(
        cls,
        turns: Iterable[Turn],
        steps: Iterable[Step],
        calls: Iterable[ToolCall],
        whole: Callable[[Content], str] = lambda content: content.text,
    ) -> Self:
        by_key = {turn.key: turn for turn in sorted(turns, key=lambda turn: turn.opening_order)}
        last = {step.turn: step for step in steps if step.number == by_key[step.turn].steps}
        by_turn = defaultdict(list)
        for call in sorted(calls, key=lambda call: call.position):
            by_turn[call.turn].append(call)
        return cls(by_key, last, by_turn, whole)

    @property
    def root(self) -> Turn:
        return self.turns[ROOT]

    def last_calls(self, turn: Turn) -> list[ToolCall]:
        return [call for call in self.calls[turn.key] if call.step == turn.steps]

    def text(self, parts: Parts) -> str:
        shown = (part for part in parts if part.kind != "file")
        return "".join("\n" * (not part.continues) + self.whole(part) for part in shown).strip()
