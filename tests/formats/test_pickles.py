import collections
import datetime
import json
import os
import pickle
from contextlib import suppress
from http import HTTPStatus

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from turns.formats.databases.pickles import data_of
from turns.formats.entries import Unreadable

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=15,
)


class Model(BaseModel):
    delta: dict


@given(VALUES, st.integers(2, 5))
def test_plain_data_comes_back_as_it_was(value, protocol):
    assert data_of(pickle.dumps(value, protocol)) == value


def test_objects_become_json():
    delta = {
        "when": datetime.datetime(2026, 1, 2, 3, 4, 5, 6),
        "day": datetime.date(2026, 1, 2),
        "status": HTTPStatus.OK,
        "bytes": b"\xfb\xff",
        "ordered": collections.OrderedDict(a={1}),
        "nan": float("nan"),
        (1, 2): range(3),
    }
    assert data_of(pickle.dumps(Model(delta=delta), 5))["delta"] == {
        "when": "2026-01-02T03:04:05.000006",
        "day": "2026-01-02",
        "status": 200,
        "bytes": "-_8=",
        "ordered": {"a": [1]},
        "nan": "NaN",
        "1,2": "<builtins.range>",
    }


def test_nothing_in_a_pickle_is_called(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"), 0o700)

    assert data_of(pickle.dumps(MakesAFolder())).endswith(".mkdir>")
    assert not (tmp_path / "made").exists()


def test_a_value_that_is_vast_or_endless_is_refused():
    vast, endless = ["x"], []
    for _ in range(60):
        vast = [vast, vast]
    endless.append(endless)
    for value in (vast, endless):
        with pytest.raises(Unreadable, match="too large or too deep"):
            data_of(pickle.dumps(value))


@given(st.integers(0, 200), st.binary(max_size=4))
def test_a_damaged_pickle_gives_json_or_a_refusal(at, noise):
    whole = pickle.dumps(Model(delta={"a": [1, 2.5, ("b", {3})], "c": datetime.date.min}), 5)
    with suppress(Unreadable):
        assert json.dumps(data_of(whole[:at] + noise + whole[at + 1 :]), allow_nan=False)
