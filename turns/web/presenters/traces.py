"""The list of traces that made no turn, and the span tree of one."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from turns.formats.entries import encoded
from turns.formats.otlp.no_turn_reasons import explain_missing_turn
from turns.formats.otlp.types import RawLog, RawSpan, text
from turns.models import Turn
from turns.store import traces_without_turns
from turns.store.order import PageKey
from turns.store.traces_without_turns import StoredRecord, TracePart
from turns.web.pages import Context

TRACES_PER_PAGE = 25
RECORDS_PER_PAGE = 50
MAX_ATTRIBUTES = 128
MAX_VALUE_LENGTH = 400
MAX_INDENT = 8
SUMMARY_LIMITS = {"max_entries": 19, "max_bytes": 2**18}
DETAIL_LIMITS = {"max_entries": 1000, "max_bytes": 2**23, "min_entries": 1}


@dataclass(frozen=True, slots=True)
class TraceSummary:
    row: Turn
    name: str = ""
    trace_id: str = ""
    service: str | None = None
    span_count: int = 0
    log_count: int = 0
    is_partial: bool = True
    reason: str = "It is too large to summarize here."


@dataclass(frozen=True, slots=True)
class TreeNode:
    """A span or a log record."""

    record: RawSpan | RawLog
    span_id: str
    entry_number: int
    depth: int
    is_log: bool
    started: int
    ended: int | None
    attributes: list[tuple[str, str]]
    omitted_attribute_count: int

    @property
    def indent(self) -> int:
        return min(self.depth, MAX_INDENT)


type _RecordWithDepth = tuple[StoredRecord[Any], int]


def build_list_context(project_id: int, after: PageKey | None) -> Context:
    rows = traces_without_turns.list_traces(project_id, after, TRACES_PER_PAGE + 1)
    page_rows = rows[:TRACES_PER_PAGE]
    return {
        "traces": [
            _summarize_trace(row, traces_without_turns.load_part(row, 0, **SUMMARY_LIMITS))
            for row in page_rows
        ],
        "has_newer": after is not None,
        "older": PageKey.of(page_rows[-1]) if len(rows) > TRACES_PER_PAGE else None,
    }


def build_detail_context(row: Turn, first_entry: int, offset: int) -> Context:
    """Show a page of records from `offset`, in the part of the trace from `first_entry`."""
    part = traces_without_turns.load_part(row, first_entry, **DETAIL_LIMITS)
    records, end = list(_walk_tree(part)), offset + RECORDS_PER_PAGE
    next_page = None
    if end < len(records):
        next_page = {"entry": first_entry, "offset": end}
    elif part.next_entry:
        next_page = {"entry": part.next_entry, "offset": 0}
    return {
        "trace": _summarize_trace(row, part),
        "nodes": [_build_node(stored, depth) for stored, depth in records[offset:end]],
        "is_split": bool(first_entry or part.next_entry),
        "has_previous": bool(first_entry or offset),
        "next_page": next_page,
    }


def _summarize_trace(row: Turn, part: TracePart) -> TraceSummary:
    if not (first := next(_walk_tree(part), None)):
        return TraceSummary(row)
    record = first[0].record
    return TraceSummary(
        row,
        record.name,
        record.trace,
        text(record.resource, "service.name") if isinstance(record, RawSpan) else None,
        len(part.spans),
        len(part.logs),
        part.next_entry is not None,
        explain_missing_turn(part.list_records()),
    )


def _walk_tree(part: TracePart) -> Iterator[_RecordWithDepth]:
    """Yield each record once, depth first. An orphan or a member of a cycle starts a new tree."""
    spans = sorted(part.spans.values(), key=lambda span: (span.record.began, span.record.id))
    children: dict[str | None, list[StoredRecord[RawSpan]]] = defaultdict(list)
    for span in spans:
        children[span.record.parent if span.record.parent in part.spans else None].append(span)
    logs: dict[str, list[StoredRecord[RawLog]]] = defaultdict(list)
    for log in sorted(part.logs, key=lambda log: log.record.time):
        logs[log.record.span].append(log)
    visited = set()
    stack = [(span, 0) for span in reversed([*children[None], *spans])]
    while stack:
        span, depth = stack.pop()
        if (span_id := span.record.id) not in visited:
            visited.add(span_id)
            yield span, depth
            yield from ((log, depth + 1) for log in logs.pop(span_id, ()))
            stack += ((child, depth + 1) for child in reversed(children[span_id]))
    yield from ((log, 0) for orphans in logs.values() for log in orphans)


def _build_node(stored: StoredRecord[Any], depth: int) -> TreeNode:
    record: RawSpan | RawLog = stored.record
    attributes = record.attributes
    if isinstance(record, RawLog) and record.body is not None:
        attributes = {"body": record.body, **attributes}
    names = list(islice(attributes, MAX_ATTRIBUTES))
    return TreeNode(
        record=record,
        is_log=isinstance(record, RawLog),
        span_id=record.id if isinstance(record, RawSpan) else record.span,
        started=record.began if isinstance(record, RawSpan) else record.time,
        ended=record.ended if isinstance(record, RawSpan) else None,
        entry_number=stored.entry_number,
        depth=depth,
        attributes=[(_format_value(name), _format_value(attributes[name])) for name in names],
        omitted_attribute_count=len(attributes) - len(names),
    )


def _format_value(value: Any) -> str:
    formatted = value if isinstance(value, str) else encoded(value).decode()
    return formatted if len(formatted) <= MAX_VALUE_LENGTH else f"{formatted[:MAX_VALUE_LENGTH]}…"
