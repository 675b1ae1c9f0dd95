"""Two turns as one list of lines, in which each step, call and child stands beside its like."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Literal

import msgspec

from turns.diffs.sequences import Effort, aligned
from turns.record.content import Parts
from turns.record.events import Error, message_of
from turns.record.turns import Step, ToolCall, Turn

Kind = Literal["input", "step", "call", "child", "edit", "ending"]
# `inherited` is a line of an original from before its fork began.
State = Literal["same", "changed", "only_a", "only_b", "inherited"]


@dataclass(slots=True)
class Tree:
    """A turn with all that is in it."""

    id: str
    turn: Turn
    steps: list[Step] = field(default_factory=list)
    calls: dict[int, list[ToolCall]] = field(default_factory=dict)  # by step
    children: dict[int | None, list[Tree]] = field(default_factory=dict)  # by their call's position


@dataclass(frozen=True, slots=True)
class Fork:
    side: int  # 0 if the first turn is a fork of the second, and 1 the other way round
    step: int  # the original's step that its first takes the place of
    edits: Sequence[Parts]


class Cell(msgspec.Struct, frozen=True):
    """One turn's half of a line."""

    turn: str
    step: int | None
    name: str | None
    status: str | None
    values: Mapping[str, Parts]
    record: Step | ToolCall | Turn | None = None


class Line(msgspec.Struct, frozen=True):
    kind: Kind
    depth: int
    state: State
    a: Cell | None
    b: Cell | None


@dataclass(frozen=True, slots=True)
class Aligner:
    identity: Callable[[Parts], Hashable]  # equal for values that read the same
    effort: Effort

    def lines(self, a: Tree, b: Tree, fork: Fork | None = None) -> list[Line]:
        inputs = (Cell(each.id, None, None, None, {"input": each.turn.input}) for each in (a, b))
        return [self._line("input", 0, *inputs), *self._inside(a, b, 0, fork)]

    def _inside(
        self, a: Tree | None, b: Tree | None, depth: int, fork: Fork | None = None
    ) -> Iterator[Line]:
        steps = [[(tree, step) for step in tree.steps] if tree else [] for tree in (a, b)]
        if a and b and fork:
            yield from self._before(fork, a, b)
            del steps[1 - fork.side][: fork.step - 1]
        else:
            yield from self._calls(a, 0, b, 0, depth)
        likenesses = (self._what_it_did, _tools_used, lambda _: None)
        for left, right in aligned(steps[0], steps[1], likenesses, self.effort):
            yield self._line(
                "step", depth, *(_step(*each) if each else None for each in (left, right))
            )
            yield from self._calls(a, left and left[1].number, b, right and right[1].number, depth)
        yield from self._children(_called(a, None), _called(b, None), depth)
        yield self._line("ending", depth, *(_ending(tree) if tree else None for tree in (a, b)))

    def _before(self, fork: Fork, a: Tree, b: Tree) -> Iterator[Line]:
        """The original's steps up to the fork. The fork's own step 0 finishes the last of them."""
        made, original = (b, a) if fork.side else (a, b)

        def line(kind: Kind, ours: Cell | None, forks: Cell | None) -> Line:
            return self._line(kind, 0, *((ours, forks) if fork.side else (forks, ours)))

        for step in original.steps[: fork.step - 1]:
            last = step.number == fork.step - 1
            calls = original.calls.get(step.number, [])
            found = [line("step", _step(original, step), None)]
            for ours, forks in self._paired(calls, made.calls.get(0, []) if last else []):
                found.append(line("call", _call(original, ours), _call(made, forks)))
            for each in found:
                is_inherited = (each.a, each.b)[fork.side] is None
                yield Line(each.kind, 0, "inherited", each.a, each.b) if is_inherited else each
        for edit in fork.edits:
            yield line("edit", None, Cell(made.id, None, None, None, {"edit": edit}))

    def _calls(
        self, a: Tree | None, step_a: int | None, b: Tree | None, step_b: int | None, depth: int
    ) -> Iterator[Line]:
        ours = a.calls.get(step_a, []) if a and step_a is not None else []
        theirs = b.calls.get(step_b, []) if b and step_b is not None else []
        for left, right in self._paired(ours, theirs):
            # What a child did comes before its caller's result, and may be why that differs.
            yield from self._children(
                _called(a, left.position) if left else [],
                _called(b, right.position) if right else [],
                depth,
            )
            yield self._line("call", depth, _call(a, left), _call(b, right))

    def _paired(
        self, a: list[ToolCall], b: list[ToolCall]
    ) -> Iterator[tuple[ToolCall | None, ToolCall | None]]:
        """The calls of one step run side by side, so their order makes no difference."""
        partners: dict[int, ToolCall] = {}
        left = dict(enumerate(b))
        for like in (self._asked, attrgetter("name")):
            waiting: dict[Hashable, list[int]] = {}
            for at in reversed(left):
                waiting.setdefault(like(left[at]), []).append(at)
            for at, call in enumerate(a):
                if at not in partners and (alike := waiting.get(like(call))):
                    partners[at] = left.pop(alike.pop())
        yield from ((call, partners.get(at)) for at, call in enumerate(a))
        yield from ((None, call) for call in left.values())

    def _children(self, a: list[Tree], b: list[Tree], depth: int) -> Iterator[Line]:
        for left, right in aligned(a, b, (lambda tree: tree.turn.agent,), self.effort):
            yield self._line(
                "child", depth + 1, *(_child(tree) if tree else None for tree in (left, right))
            )
            yield from self._inside(left, right, depth + 1)

    def _asked(self, call: ToolCall) -> Hashable:
        return call.name, self.identity((call.arguments,) if call.arguments else ())

    def _what_it_did(self, item: tuple[Tree, Step]) -> Hashable:
        tree, step = item
        return frozenset(map(self._asked, tree.calls.get(step.number, []))) or self.identity(
            step.parts
        )

    def _line(self, kind: Kind, depth: int, *cells: Cell | None) -> Line:
        a, b = cells
        if not (a and b):
            return Line(kind, depth, "only_a" if a else "only_b", a, b)
        same = (a.name, a.status) == (b.name, b.status) and all(
            parts == b.values[name] or self.identity(parts) == self.identity(b.values[name])
            for name, parts in a.values.items()
        )
        return Line(kind, depth, "same" if same else "changed", a, b)


def first_divergence(lines: Sequence[Line]) -> int | None:
    """The index of the first line in which the work differs. The two inputs are not work."""
    differing = (at for at, line in enumerate(lines) if line.state not in ("same", "inherited"))
    return next(filter(None, differing), None)


def _called(tree: Tree | None, call: int | None) -> list[Tree]:
    return tree.children.get(call, []) if tree else []


def _tools_used(item: tuple[Tree, Step]) -> Hashable:
    tree, step = item
    return frozenset(call.name for call in tree.calls.get(step.number, []))


def _status(status: str, error: Error | None) -> str:
    return f"{status} {error.code}" if error and error.code else status


def _step(tree: Tree, step: Step) -> Cell:
    tools = ", ".join(sorted({call.name for call in tree.calls.get(step.number, [])}))
    status = _status("error", step.error) if step.error else None
    values = {"text": step.parts, "error": message_of(step.error)}
    return Cell(tree.id, step.number, tools or None, status, values, step)


def _call(tree: Tree | None, call: ToolCall | None) -> Cell | None:
    if not (tree and call):
        return None
    values = {
        "arguments": (call.arguments,) if call.arguments else (),
        "result": (call.result,) if call.result else (),
        "error": message_of(call.error),
    }
    return Cell(tree.id, call.step, call.name, _status(call.status, call.error), values, call)


def _child(tree: Tree) -> Cell:
    return Cell(tree.id, None, tree.turn.agent, None, {"input": tree.turn.input}, tree.turn)


def _ending(tree: Tree) -> Cell:
    turn = tree.turn
    values = {"output": turn.output, "error": message_of(turn.error)}
    return Cell(tree.id, None, None, _status(turn.outcome, turn.error), values, turn)
