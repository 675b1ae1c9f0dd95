"""The events that readers have made of the entries."""

from functools import lru_cache
from typing import Any, ClassVar

import msgspec
from django.db import models

from turns.models.fields import CompressedField, StructField, name_field, reference
from turns.record.compression import decompressed
from turns.record.events import AnyEvent
from turns.record.identity import StampVotes

GROUP = 16  # events; each entry's first cursor is a multiple of it

_decode_event = msgspec.json.Decoder(AnyEvent).decode


class EventGroup(models.Model):
    """Events that came side by side in an entry. They repeat one another, so they compress well."""

    pk = models.CompositePrimaryKey("project", "number")
    project = reference("accounts.Project")
    number = models.BigIntegerField(help_text="Its first cursor, divided by the size of a group.")
    root = reference("Turn")  # the id of the entry group, whichever root turns its events are in
    records = CompressedField(list[AnyEvent])
    votes = StructField(StampVotes, null=True, help_text="Of its entry, in the entry's first row.")

    class Meta:
        indexes = [models.Index(fields=["root"], name="event_group_by_root")]


class _Record(models.Func):
    """Selects an event's group behind one byte for its place there, and picks the event out."""

    output_field = models.BinaryField()
    _MARKED = {
        "sqlite": "CAST(char({}) || records AS BLOB)",
        "postgresql": "set_byte(' ', 0, ({})::int) || records",
    }

    def as_sql(self, compiler: Any, connection: Any, *_: Any, **__: Any) -> Any:
        (project, _), (cursor, _) = map(compiler.compile, self.source_expressions)
        marked = self._MARKED[connection.vendor].format(f"{cursor} & {GROUP - 1}")
        where = f"held.project_id = {project} AND held.number = {cursor} / {GROUP}"
        return f"(SELECT {marked} FROM turns_eventgroup AS held WHERE {where})", ()

    def get_db_converters(self, connection: Any) -> list[Any]:
        return [lambda marked, *_: _decode_event(_undecoded(marked[1:])[marked[0]])]


@lru_cache(maxsize=4)
def _undecoded(group: bytes) -> list[msgspec.Raw]:
    return msgspec.json.decode(decompressed(group), type=list[msgspec.Raw])


class _WithRecords(models.Manager["Event"]):
    def get_queryset(self) -> models.QuerySet[Event]:
        rows = super().get_queryset()
        return rows.annotate(record=_Record("project", "cursor"))  # type: ignore[no-redef]


class Event(models.Model):
    """Where an event stands in its turn. Each query also gives its `record`, from its group."""

    record: Any

    pk = models.CompositePrimaryKey("project", "cursor")
    project = reference("accounts.Project")
    cursor = models.BigIntegerField(help_text="Its entry and its place there; see store.cursors.")
    key = models.BigIntegerField(help_text="A hash that the versions of one fact share.")
    source = models.CharField(max_length=16)
    kind = models.CharField(max_length=16)
    author = name_field()

    root = reference("Turn")
    position = models.IntegerField()
    turn = reference("Turn")
    step = models.IntegerField()
    call = models.IntegerField(help_text="The position of the tool call that it ran in, or 0.")
    repeat = models.BooleanField(help_text="A better event tells of the same fact.")

    objects: ClassVar[_WithRecords] = _WithRecords()

    class Meta:
        indexes = [
            models.Index(fields=["root", "position"], name="event_by_position"),
            models.Index(fields=["root", "key"], name="event_by_key"),
        ]
