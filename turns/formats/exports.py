"""The studio's own export: JSON Lines, with one entry on each line."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import msgspec

from turns.formats import registry
from turns.formats.entries import Draft, Refusal, Unreadable
from turns.formats.splitters import Splitter

VERSION = 1
FORMATS = tuple(format.id for format in registry.FORMATS.values() if format.is_exported)


class _AnyLine(msgspec.Struct):
    """All that a line of any version is sure to have."""

    turn_studio_export: int


class Line(_AnyLine):
    format: str
    record: Any
    live: bool = False
    turn: str = ""
    thread: str = ""
    name: str = ""
    received: str | None = None


def line(format: str, payload: bytes, **about: Any) -> bytes:
    record = registry.get_format(format).export_record(payload)
    return msgspec.json.encode(Line(VERSION, format, record, **about)) + b"\n"


class ExportSplitter(Splitter):
    """Validate and mask an export like any other record, because anyone can write one."""

    def accepts(self, document: Any, members: dict[str, Any]) -> bool:
        return "turnstudioexport" in members

    def add(self, location: str, document: Any) -> Iterator[Draft | Refusal]:
        try:
            if msgspec.convert(document, _AnyLine).turn_studio_export > VERSION:
                raise Unreadable("a newer Turn Studio wrote this export")
            exported = msgspec.convert(document, Line)
            if exported.format not in FORMATS:
                name = exported.format[:40]
                raise Unreadable(f"an export holds no entries of the format {name!r}")
            format = registry.get_format(exported.format)
            items = list(format.import_record(location, exported.record))
        except (msgspec.ValidationError, ValueError) as error:
            raise Unreadable(str(error)) from None
        for item in items:
            yield replace(item, was_live=exported.live) if isinstance(item, Draft) else item
