"""Writes the audit trail out as CSV or JSON Lines, a batch at a time."""

import csv
import io
from collections.abc import AsyncIterator, Iterable, Iterator
from typing import Any

import msgspec
from asgiref.sync import sync_to_async
from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from studio.accounts.models import Project
from turns.record.acts import Did
from turns.store.audit import acts, trail

FORMATS = {"csv": ("CSV", "text/csv; charset=utf-8"), "jsonl": ("JSON Lines", "application/jsonl")}

_FORMULA_SIGNS = tuple("=+-@＝＋－＠")


def download(
    project: Project, actor: str, filters: trail.Filters, suffix: str
) -> StreamingHttpResponse:
    """The export is on record before its first byte leaves."""
    name, media_type = FORMATS[suffix]
    what = "senders' claims" if filters.claims else "the audit trail"
    acts.record(project.id, actor, Did.EXPORTED, what=what, format=name)
    batches = ([line.as_json() for line in lines] for lines in trail.batches(project.id, filters))
    chunks = _csv(batches) if suffix == "csv" else map(msgspec.json.Encoder().encode_lines, batches)
    saved_as = content_disposition_header(True, f"audit-{project.name}.{suffix}") or ""
    return StreamingHttpResponse(
        _one_by_one(chunks), media_type, headers={"Content-Disposition": saved_as}
    )


async def _one_by_one(chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
    """Under ASGI, Django would read a plain iterator to its end before sending anything."""
    while (chunk := await sync_to_async(lambda: next(chunks, None))()) is not None:
        yield chunk


def _csv(batches: Iterable[list[dict[str, Any]]]) -> Iterator[bytes]:
    yield ",".join(trail.COLUMNS).encode("utf-8-sig") + b"\r\n"  # Excel needs the mark
    for lines in batches:
        writer = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL)
        writer.writerows(map(_cell, line.values()) for line in lines)
        yield text.getvalue().encode()


def _cell(value: Any) -> str:
    """A spreadsheet takes what follows an apostrophe as text, never as a formula."""
    if isinstance(value, dict):
        value = msgspec.json.encode(value).decode() if value else ""
    text = "" if value is None else str(value).replace("\0", "\ufffd")
    is_risky = text.startswith(("\t", "\r", "\n")) or text.lstrip().startswith(_FORMULA_SIGNS)
    return f"'{text}" if is_risky else text
