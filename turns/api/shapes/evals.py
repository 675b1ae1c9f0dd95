"""Eval sets and runs. A run with its samples is `evals.reports.Report`."""

from typing import Any

from msgspec import Struct

AdkDocument = dict[str, Any]


class EvalSet(Struct):
    name: str
    cases: list[str]
    runs: int


class EvalSets(Struct):
    items: list[EvalSet]


class EvalRun(Struct):
    run: int
    status: str
    by: str
    time: str | None
    agents: list[str]
    models: list[str]
    samples: int
    passed: int
    scored: int


class EvalRuns(Struct):
    items: list[EvalRun]
    next: str | None
