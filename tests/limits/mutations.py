"""Changes to real files, most of which leave enough whole to get past the first checks."""

import copy
import gzip
from random import Random

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.limits.samples import Quoted, edited, places


def nested(depth, wrap=lambda value: [value]):
    value = "deep"
    for _ in range(depth):
        value = wrap(value)
    return value


NUMBERS = [0, -1, 1, 2, 2**31, 2**53, 2**63 - 1, 2**63, -(2**63), 2**64, 10**30, 10**400]
NUMBERS += [0.5, -0.5, 1e-9, 1e18, 1e308, float("nan"), float("inf"), 7_258_118_399, 10**12 - 1]
TEXTS = ["", " ", "\0", "a\0b", "\ud800", "x\udfffy", "\n", "a\r\nb", "/", "../..", "a/b.c", "%"]
TEXTS += ["²", "٣", "İß", "\u202e", "😀" * 300, "x" * 70_000, "a " * 3000, "-1", "1e999", "NaN"]
TEXTS += ["9" * 20, "9" * 5000, "null", "{", "[]", "{}", '""', "user", "0" * 32]
TEXTS += ["http://[", "{0}", "\\"]
TEXTS += ["0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "1970-01-01T00:00:00Z"]
TEXTS += ["[" * n + "]" * n for n in (150, 480, 900, 5000)] + ['{"a":' * 600 + "1" + "}" * 600]
TEXTS += ['{"a": "\\ud800"}', '{"a": NaN}', "[1" + "0" * 5000 + "]", "data:;base64,="]
SHAPES = [None, True, False, [], {}, [None], [[]], [{}], {"": None}, [1, "a"], {"\ud800": "\0"}]
SHAPES += [nested(40), nested(85), nested(85, lambda value: {"a": value}), nested(120)]


def fuzzing(quick, long):
    """Gives a test `fuzz`, which calls a function with a source of randomness, again and again.

    CI tries the same few each time. The long run tries new ones, and prints the seed of a failure.
    """

    def runner(**options):
        def fuzz(attempt):
            @settings(phases=[Phase.generate], **options)
            @given(seed=st.integers(0, 2**64))
            def run(seed):
                attempt(Random(seed))

            run()

        return fuzz

    runs = [
        pytest.param(runner(max_examples=quick), id="quick"),
        pytest.param(
            runner(max_examples=long, derandomize=False), id="long", marks=pytest.mark.long
        ),
    ]
    return pytest.mark.parametrize("fuzz", runs)


def mutate(values, random):
    for _ in range(random.choice([1, 1, 2, 3, 6])):
        if not (found := list(places(values))):
            return
        holder, key = random.choice(found)
        # The same field, wherever it stands: one change is often outvoted by its neighbours.
        alike = [(h, k) for h, k in found if k == key] if isinstance(key, str) else found
        match random.randrange(10):
            case 0:
                del holder[key]
            case 1 if isinstance(holder, list):
                holder.insert(random.randrange(len(holder)), copy.deepcopy(holder[key]))
                random.shuffle(holder)
            case 1 | 2:
                other, its_key = random.choice(alike)
                holder[key] = copy.deepcopy(other[its_key])
            case 3:  # which makes cycles of ids, among other things
                same_type = [h[k] for h, k in found if type(h[k]) is type(holder[key])]
                holder[key] = copy.deepcopy(random.choice(same_type))
            case 4 if isinstance(key, str):
                value = odd(holder[key], random)
                for each, its_key in alike:
                    each[its_key] = copy.deepcopy(value)
            case 5 if isinstance(key, str):
                holder[random.choice([*TEXTS, *(k for _, k in found if isinstance(k, str))])] = (
                    holder.pop(key)
                )
            case _:
                holder[key] = odd(holder[key], random)


def odd(value, random):
    """Mostly of the same type, since a wrong type is the easiest thing to refuse."""
    if isinstance(value, bytes) and random.random() < 0.8:
        return damaged(value, random)
    kind = TEXTS if isinstance(value, str | Quoted) else NUMBERS
    if not isinstance(value, str | Quoted | int | float) or random.random() < 0.3:
        kind = random.choice([TEXTS, NUMBERS, SHAPES, SHAPES])
    return copy.deepcopy(random.choice(kind))


def damaged(data, random):
    data = bytearray(data)
    for _ in range(random.choice([1, 2, 8])):
        at, size = random.randrange(len(data) + 1), random.choice([1, 1, 4, 200])
        data[at : at + size] = random.choice(
            [random.randbytes(size), b"\xff" * size, bytes(size), b"", data[at : at + size] * 2]
        )
    return bytes(data[: random.choice([None, None, None, at])])


def mutated(data, random):
    match random.randrange(20):
        case 0 | 1:
            return damaged(data, random)
        case 2:
            return damaged(gzip.compress(data, 1, mtime=0), random)
    return edited(data, lambda values: mutate(values, random))
