"""Reads the data in a pickle from its opcodes. Nothing that it names is imported or called."""

import base64
import math
import pickletools
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from turns.formats.entries import Unreadable
from turns.record import limits

MAX_OPCODES = 1_000_000
MAX_NESTING = limits.NESTING - 10  # leaves room for the session and event around it
# A pickle can refer to one value many times, so a small one can stand for a vast tree.
MAX_GROWTH = 20
_LEAST_SIZE = 2**12

_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_TUPLES = {"EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}
_LITERALS = ("INT", "LONG", "FLOAT", "STRING", "UNICODE", "BYTE")  # in the names of their opcodes


class _Pairs(list[Any]):
    """A dict as its keys and values in turn, so that no key is ever hashed."""


@dataclass(slots=True)
class _Object:
    """A class or function by name, or what calling one would have made."""

    name: str
    arguments: Any = None
    state: Any = None
    items: list[Any] | None = None


def data_of(pickle: bytes) -> Any:
    """The pickled value as JSON. Models become their fields, and other objects their names."""
    machine = _Machine()
    try:
        for count, (opcode, argument, _) in enumerate(pickletools.genops(pickle)):
            if count >= MAX_OPCODES:
                raise Unreadable(f"the pickle has more than {MAX_OPCODES:,} opcodes")
            machine.step(opcode.name, argument)
        return _Flattener(max(len(pickle), _LEAST_SIZE) * MAX_GROWTH).json(machine.stack.pop(), 0)
    except Unreadable:
        raise
    except ValueError, LookupError, TypeError, AttributeError, OverflowError:
        raise Unreadable("the pickle is damaged") from None


class _Machine:
    def __init__(self) -> None:
        self.stack: list[Any] = []
        self.outer: list[list[Any]] = []  # the stacks that marks have set aside
        self.memo: dict[int, Any] = {}

    def step(self, name: str, argument: Any) -> None:
        match name:
            case "PROTO" | "FRAME" | "STOP":
                pass
            case "MARK":
                self.outer.append(self.stack)
                self.stack = []
            case "POP":
                self.stack.pop()
            case "POP_MARK":
                self._marked()
            case "MEMOIZE":
                self.memo[len(self.memo)] = self.stack[-1]
            case "PUT" | "BINPUT" | "LONG_BINPUT" if argument < MAX_OPCODES:
                self.memo[argument] = self.stack[-1]
            case "APPEND":
                self._extend(self._top(1), [])
            case "SETITEM":
                self._extend(self._top(2), _Pairs())
            case "APPENDS" | "ADDITEMS":
                self._extend(self._marked(), [])
            case "SETITEMS":
                self._extend(self._marked(), _Pairs())
            case "BUILD":
                state = self.stack.pop()
                self.stack[-1].state = state
            case _:
                value = self._value(name, argument)
                self.stack.append(value)

    def _value(self, name: str, argument: Any) -> Any:
        match name:
            case "GET" | "BINGET" | "LONG_BINGET":
                return self.memo[argument]
            case "EMPTY_LIST" | "EMPTY_SET":
                return []
            case "EMPTY_DICT":
                return _Pairs()
            case "LIST" | "TUPLE" | "FROZENSET":
                return self._marked()
            case "DICT":
                return _Pairs(self._marked())
            case "GLOBAL":
                return _Object(argument.replace(" ", ".")[:200])
            case "STACK_GLOBAL":
                return _Object(".".join(part[:100] for part in self._top(2)))
            case "REDUCE" | "NEWOBJ" | "NEWOBJ_EX":
                called, arguments, *_ = self._top(3 if name == "NEWOBJ_EX" else 2)
                return _Object(called.name, arguments)
        if name in _CONSTANTS:
            return _CONSTANTS[name]
        if name in _TUPLES:
            return self._top(_TUPLES[name])
        if any(kind in name for kind in _LITERALS):
            return argument
        raise Unreadable(f"the pickle uses {name}, which plain data does not need")

    def _top(self, count: int) -> list[Any]:
        return [self.stack.pop() for _ in range(count)][::-1]

    def _marked(self) -> list[Any]:
        items, self.stack = self.stack, self.outer.pop()
        return items

    def _extend(self, items: list[Any], empty: list[Any]) -> None:
        target = self.stack[-1]
        if isinstance(target, _Object):  # a subclass of dict or list
            target.items = target.items or empty
            target = target.items
        target.extend(items)


class _Flattener:
    def __init__(self, room: int) -> None:
        self.room = room

    def json(self, value: Any, depth: int) -> Any:
        self.room -= 4 + _size(value)
        if self.room < 0 or depth > MAX_NESTING:
            raise Unreadable("the pickle's value is too large or too deep, or contains itself")
        match value:
            case _Object():
                return self.json(_stand_in(value), depth + 1)
            case _Pairs():
                items = [self.json(item, depth + 1) for item in value]
                return dict(zip(map(_key, items[::2]), items[1::2], strict=True))
            case list():
                return [self.json(item, depth + 1) for item in value]
            case bytes() | bytearray():
                return base64.urlsafe_b64encode(value).decode()
            case float() if not math.isfinite(value):
                return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
            case int() if value.bit_length() > 14_000:
                raise Unreadable("a number in the pickle is too long")
        return value


def _size(value: Any) -> int:
    if isinstance(value, _Object):
        return len(value.state) if isinstance(value.state, list) else 0
    if isinstance(value, int):
        return value.bit_length() // 8
    return len(value) if isinstance(value, str | bytes | bytearray) else 0


def _key(name: Any) -> str:
    """Only scalars are spelt out: keys within keys would double their escapes at each level."""
    if isinstance(name, list) and not any(isinstance(part, list | dict) for part in name):
        return ",".join(map(str, name))
    return "<key>" if isinstance(name, list | dict) else str(name)


def _stand_in(made: _Object) -> Any:
    if made.items is not None:
        return made.items
    if isinstance(state := made.state, _Pairs):
        # pydantic keeps a model's fields under this name, beside its own bookkeeping.
        members = zip(state[::2], state[1::2], strict=True)
        return next((value for name, value in members if name == "__dict__"), state)
    match made.name, made.arguments:
        case "datetime.datetime", [bytes(packed), *_]:
            year, micro = int.from_bytes(packed[:2]), int.from_bytes(packed[7:10])
            day = packed[2] & 0x7F, *packed[3:7]  # the month's top bit marks a repeated hour
            return datetime(year, day[0], day[1], day[2], day[3], day[4], micro).isoformat()
        case "datetime.date", [bytes(packed)]:
            return date(int.from_bytes(packed[:2]), packed[2], packed[3]).isoformat()
        case _, [only]:  # an enum, a decimal or a set
            return only
    return f"<{made.name}>"
