"""Detect the format of a file, and of each JSON document in it, by content."""

import io
from collections.abc import Iterator
from typing import Any

from turns.formats import a2a_shapes, packing, registry
from turns.formats.databases import opening, stores
from turns.formats.documents import JSON, Document, documents
from turns.formats.entries import Draft, Refusal, Unreadable
from turns.formats.exports import ExportSplitter
from turns.formats.otlp import protobuf
from turns.formats.shapes import fields
from turns.formats.splitters import Splitter
from turns.record import limits

_LIST_KEYS = ("tasks", "sessions", "traces", "data")  # of the responses that list records


def split_file(file: io.BufferedReader, limit: int | None = None) -> Iterator[Draft | Refusal]:
    """Yield a draft for each invocation, task or trace in `file`, and a refusal for the rest.

    `limit` bounds the decompressed size of an uploaded file. It also caps the refusals.
    """
    try:
        if compression := packing.detect_compression(file.peek(4)):
            file = packing.open_decompressed(file, compression, limit)
        if file.peek(len(opening.MAGIC)).startswith(opening.MAGIC):
            items = stores.split(file)
        elif packing.looks_like_protobuf(file.peek(64)):
            items = _split_protobuf(file)
        else:
            items = TextSplitter().split(file)
        yield from packing.until_too_many_refused(items) if limit else items
    except Unreadable as error:
        yield Refusal("", str(error))


def split_body(body: bytes) -> Iterator[Draft | Refusal]:
    return split_file(io.BufferedReader(io.BytesIO(body)), limits.FILE_BODY_BYTES)


def _split_protobuf(file: io.BufferedReader) -> Iterator[Draft | Refusal]:
    for location, request in packing.requests(file):
        if format := protobuf.format_of(request):
            yield from protobuf.split(format, request)
        else:
            yield Refusal(location, "not JSON, nor a whole OTLP request in protobuf")


class TextSplitter:
    """Route each JSON document of one file to the splitter of its format."""

    def __init__(self) -> None:
        types = (format.splitter for format in registry.FORMATS.values() if format.splitter)
        self._splitters = [ExportSplitter(), *(splitter_type() for splitter_type in types)]

    def is_incremental(self, first_line: str) -> bool:
        """Return whether a file that begins with `first_line` can be split in several calls."""
        try:
            document = JSON.decode(first_line.lstrip("\ufeff"))
        except ValueError, RecursionError:
            return False
        splitter = self._find_splitter(document)
        return splitter is not None and splitter.is_incremental

    def split(
        self, file: io.BufferedReader, encoding: str | None = None, first_line_number: int = 1
    ) -> Iterator[Draft | Refusal]:
        for document in documents(file, encoding, first_line_number):
            if isinstance(document, Refusal):
                yield document
            else:
                yield from self._add(document)
        for splitter in self._splitters:
            yield from splitter.finish()

    def _find_splitter(self, value: Any) -> Splitter | None:
        members = fields(value)
        return next(
            (splitter for splitter in self._splitters if splitter.accepts(value, members)), None
        )

    def _add(self, document: Document) -> Iterator[Draft | Refusal]:
        try:
            if splitter := self._find_splitter(document.value):
                yield from splitter.add(document.place, document.value)
                splitter.count_chars(document.chars)
                return
            items = _get_items(document.value)
        except Unreadable as error:
            yield Refusal(document.place, str(error))
            return
        for number, item in enumerate(items, start=1):
            location = f"{document.place}, item {number}"
            yield from self._add(Document(location, item, document.chars // len(items)))


def _get_items(value: Any) -> list[Any]:
    """Return the documents in an array or a list response. Raise Unreadable for other values."""
    members = fields(a2a_shapes.unwrapped(value))
    candidates = (value, *map(members.get, _LIST_KEYS))
    items = next((candidate for candidate in candidates if isinstance(candidate, list)), None)
    if items is None:
        raise Unreadable(_describe_unknown(value, members))
    if not items:
        raise Unreadable("the list is empty")
    return items


def _describe_unknown(value: Any, members: dict[str, Any]) -> str:
    if {"name", "skills"} <= members.keys():
        return "this is an A2A agent card, which holds no turns"
    if "messages" in members:
        return "a transcript's messages must be an array of objects, each with a role"
    message = "not a session, task, transcript or trace in a supported format"
    if not isinstance(value, dict):
        return f"{message}: it is not a JSON object"
    return f"{message}; its keys are: {', '.join(name[:30] for name in list(value)[:6]) or 'none'}"
