"""A block of code is taken by a test in this folder, marked as `text`, or exempt here."""

import importlib
import pkgutil
from pathlib import Path

import pytest

from tests.docs.pages import PAGES, TAKEN, blocks, example, name

example("README.md", "make test")  # not run, since it would run this suite
RUN_ELSEWHERE = {"docs/deployment.md"}  # by tests/deployment


@pytest.mark.parametrize("page", [p for p in PAGES if name(p) not in RUN_ELSEWHERE], ids=name)
def test_each_example_is_run_or_exempt(page):
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        importlib.import_module(f"{__package__}.{module.name}")
    code = [block for block in blocks(page) if block.language != "text"]
    assert [block.text for block in code if block not in TAKEN] == []
