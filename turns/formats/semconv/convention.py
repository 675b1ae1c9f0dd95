"""The type of a span convention: a table from attribute names to fields, and optional hooks."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from turns.formats.otlp.span_fields import SpanFields
from turns.formats.otlp.types import RawSpan
from turns.record.events import Role

type Names = tuple[str, ...]
type Hook = Callable[[RawSpan, SpanFields], None]


class AttributeNames(NamedTuple):
    """For each field, the attributes that may hold it, the preferred one first.

    Token counts are not listed here: `formats.usage` knows their names.
    """

    agent: Names = ()
    session: Names = ()
    user: Names = ()
    # Of any span. A model's are its request and response; a tool's, its arguments and result.
    input: Names = ()
    output: Names = ()
    flattened_input: Names = ()  # prefixes of attributes such as `PREFIX.0.role`
    flattened_output: Names = ()
    model: Names = ()
    provider: Names = ()
    finish: Names = ()
    response_id: Names = ()
    settings: Names = ()  # an object of request parameters
    tool_definitions: Names = ()
    tool: Names = ()
    call_id: Names = ()
    arguments: Names = ()  # preferred to `input`
    result: Names = ()  # preferred to `output`

    @classmethod
    def merge(cls, tables: Iterable[AttributeNames]) -> AttributeNames:
        return cls(*(tuple(dict.fromkeys(sum(names, ()))) for names in zip(*tables, strict=True)))


@dataclass(frozen=True, slots=True, eq=False)
class Convention:
    """It applies to a span that has `kind_attribute` or one of `markers`, or comes from a scope."""

    kind_attribute: str = ""
    kind_name_prefixes: Names = ()  # of span names whose first word is the kind
    markers: Names = ()
    scope_prefixes: Names = ()
    roles: Mapping[str, Role] = field(default_factory=dict)  # by the lower-case kind
    roles_by_span_name: Mapping[str, Role] = field(default_factory=dict)
    names: AttributeNames = AttributeNames()  # noqa: RUF009 (immutable)
    # Runs once the tables have set `role`. It may change it, and set what no table can express.
    before: Hook | None = None
    after: Hook | None = None  # runs once every table has been read
