"""Columns for typed values, and a lookup for long lists, that work alike on both databases."""

from collections.abc import Iterable
from typing import Any

import msgspec
from django.db import models
from django.db.models.lookups import Lookup

from turns.record.compression import compressed, decompressed


class StructField(models.Field):
    """A msgspec type as JSON text. Unlike PostgreSQL's jsonb, text can hold an escaped NUL."""

    def __init__(self, struct: Any = Any, **options: Any) -> None:
        self.decoder = msgspec.json.Decoder(struct)
        super().__init__(**options)

    def get_internal_type(self) -> str:
        return "TextField"

    def as_json(self, stored: Any) -> Any:
        return stored

    def from_db_value(self, value: Any, *_: Any) -> Any:
        return None if value is None else self.decoder.decode(self.as_json(value))

    def get_prep_value(self, value: Any) -> str | bytes | None:
        return None if value is None else msgspec.json.encode(value).decode()


class CompressedField(StructField):
    """The same in less than half the bytes, for values that no query looks into."""

    def get_internal_type(self) -> str:
        return "BinaryField"

    def as_json(self, stored: Any) -> bytes:
        return decompressed(stored)

    def get_prep_value(self, value: Any) -> bytes | None:
        return None if value is None else compressed(msgspec.json.encode(value))


@models.CharField.register_lookup
@models.BigIntegerField.register_lookup
@models.ForeignObject.register_lookup
class Among(Lookup):
    """Like `in`, with the list as one parameter, so that it may be of any length."""

    lookup_name = "among"
    prepare_rhs = False

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        column, params = self.process_lhs(compiler, connection)
        vendor = connection.vendor
        return among_sql(vendor, column), (*params, among_value(vendor, self.rhs))


def among_sql(vendor: str, column: str) -> str:
    if vendor == "sqlite":
        return f"{column} IN (SELECT value FROM json_each(%s))"
    return f"{column} = ANY(%s)"


def among_value(vendor: str, values: Iterable[Any]) -> str | list[Any]:
    return msgspec.json.encode(list(values)).decode() if vendor == "sqlite" else list(values)


def name_field() -> models.CharField[str | None, str | None]:
    return models.CharField(max_length=200, null=True)


def reference(to: str, related_name: str = "+", null: bool = False) -> Any:
    """A foreign key with no constraint or index: rows are written in bulk, in any order."""
    return models.ForeignKey(
        to, models.DO_NOTHING, related_name, db_constraint=False, db_index=False, null=null
    )
