"""A run with all its samples: the JSON of the API and of a baseline, and JUnit XML."""

import re
lazy from xml.etree import ElementTree

import msgspec

from turns.evals import files
from turns.evals.cases import BadEval
from turns.evals.results import Change, Tally
from turns.evals.scores import Failure

_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


class SampleReport(msgspec.Struct):
    repeat: int
    turns: list[str]
    passed: bool | None = None  # None until it is scored
    failures: list[Failure] = []
    seconds: float = 0


class CaseReport(msgspec.Struct):
    id: str
    agent: str
    result: str
    passed: int
    scored: int
    samples: list[SampleReport]
    skipped: str = ""  # why it cannot be run
    before: Tally | None = None
    changes: list[Change] = []


class Report(msgspec.Struct):
    set: str
    run: int
    status: str
    samples: int
    passed: int
    scored: int
    pass_rate: float
    cases: list[CaseReport]

    @property
    def is_whole(self) -> bool:
        return 0 < self.samples <= self.scored

    def with_change(self, change: Change) -> list[str]:
        return [case.id for case in self.cases if change in case.changes]


class _BaselineCase(msgspec.Struct):
    id: str
    passed: int
    scored: int


class _Baseline(msgspec.Struct):
    set: str
    cases: list[_BaselineCase]


def as_baseline(report: Report) -> bytes:
    """It has no ids or times, so a committed file changes only when a result does."""
    baseline = msgspec.convert(report, _Baseline, from_attributes=True)
    baseline.cases = [case for case in baseline.cases if case.scored]
    return msgspec.json.format(msgspec.json.encode(baseline)) + b"\n"


def read_baseline(data: bytes, set_name: str) -> dict[str, Tally]:
    try:
        baseline = msgspec.convert(files.parsed(data, "the baseline"), _Baseline)
    except msgspec.ValidationError as error:
        raise BadEval(f"the baseline is not one that --save-baseline wrote: {error}") from None
    if baseline.set != set_name:
        raise BadEval(f"the baseline is of the set {baseline.set!r}, not of {set_name!r}")
    return {case.id: Tally(case.passed, case.scored) for case in baseline.cases}


def as_junit(report: Report) -> bytes:
    """One test for each sample."""
    root = ElementTree.Element("testsuites")
    suite = _add(root, "testsuite", name=report.set)
    for case in report.cases:
        for sample in case.samples or [SampleReport(1, [])]:
            name = f"{case.id} [{sample.repeat}]" if len(case.samples) > 1 else case.id
            time = f"{sample.seconds:.3f}"
            test = _add(suite, "testcase", classname=report.set, name=name, time=time)
            if sample.passed is None:
                _add(test, "skipped", message=case.skipped or "it was not scored")
            elif not sample.passed:
                told = "\n".join(f"{each.check}: {each.message}" for each in sample.failures)
                first = sample.failures[0]
                _add(test, "failure", told, type=first.check, message=first.message)
            if sample.turns:
                _add(test, "system-out", "\n".join(f"turn {id}" for id in sample.turns))
    for count, tag in (("tests", "testcase"), ("failures", "failure"), ("skipped", "skipped")):
        suite.set(count, str(len(suite.findall(f".//{tag}"))))
    suite.set("errors", "0")
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))


def _add(
    parent: ElementTree.Element, tag: str, text: str = "", **attributes: str
) -> ElementTree.Element:
    element = ElementTree.SubElement(parent, tag, {k: _legal(v) for k, v in attributes.items()})
    element.text = _legal(text)
    return element


def _legal(text: str) -> str:
    """XML has no way to hold most control characters, so they are spelt out."""
    return _NOT_IN_XML.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
