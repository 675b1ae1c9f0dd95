"""Real files of every format, and a way to edit the values in one and leave its framing whole."""

import atexit
import json
import pickle
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from google.protobuf.message import DecodeError
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from tests.records import CASES, CORPUS
from tests.support.file_samples import build_samples
from turns.formats.otlp import protobuf

# Each is the files of one run.
RUNS = [sorted(set(case.iterdir()) - {case / "expected.json"}) for case in CASES]
RUNS += [[path] for path in sorted((CORPUS.parent / "captures").iterdir()) if path.suffix != ".md"]


def _write_generated_runs(directory):
    for format_id, files in build_samples().items():
        (directory / format_id).mkdir()
        paths = [directory / format_id / f"{index}.json" for index in range(len(files))]
        for path, data in zip(paths, files, strict=True):
            path.write_bytes(data)
        yield paths


_DIRECTORY = TemporaryDirectory()
atexit.register(_DIRECTORY.cleanup)
GENERATED_RUNS = list(_write_generated_runs(Path(_DIRECTORY.name)))
RUNS += GENERATED_RUNS


def edited(data, edit):
    """`edit` gets a list of the file's values as JSON, and changes it in place."""
    if data.startswith(b"SQLite"):
        return _edited_database(data, edit)
    if data.startswith(b"\n") and (format := protobuf.format_of(data)):
        return _edited_protobuf(
            (LogsData if format == protobuf.LOGS else TracesData).FromString(data), edit
        )
    if data.startswith(b"data:"):
        frames = [_opened(line[5:].strip()) for line in data.decode().splitlines() if line]
        edit(frames)
        return "".join(f"data: {_closed(frame)}\n\n" for frame in frames).encode(errors="replace")
    try:
        documents = [json.loads(data)]
    except ValueError:
        documents = [json.loads(line) for line in data.splitlines()]
    edit(documents := _opened(documents))
    return "\n".join(json.dumps(_closed(document)) for document in documents).encode()


class Quoted(list):
    """JSON that stands in a string, as most of a span's does."""


def _opened(value):
    if isinstance(value, dict):
        return {name: _opened(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_opened, value))
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(ValueError):
            return Quoted([_opened(json.loads(value))])
    return value


def _closed(value):
    if isinstance(value, Quoted):
        return "".join(json.dumps(_closed(item), default=repr) for item in value)
    if isinstance(value, dict):
        return {name: _closed(item) for name, item in value.items()}
    return list(map(_closed, value)) if isinstance(value, list) else value


def _edited_protobuf(request, edit):
    edit(values := [_opened(_as_json(request))])
    made = type(request)()
    for value in values:
        _fill(made, _closed(value))
    return made.SerializeToString()


def _as_json(message):
    def plain(value):
        return _as_json(value) if hasattr(value, "ListFields") else value

    if message.DESCRIPTOR.name == "AnyValue" and message.HasField("string_value"):
        return message.string_value
    return {
        field.name: list(map(plain, value)) if field.is_repeated else plain(value)
        for field, value in message.ListFields()
    }


def _fill(message, value):
    """What a field's type cannot hold is left out, but an attribute holds anything."""
    members = value if isinstance(value, dict) else {}
    fields = message.DESCRIPTOR.fields_by_name
    if message.DESCRIPTOR.name == "AnyValue" and not members.keys() & fields.keys():
        kind = {bool: "bool", int: "int", float: "double", bytes: "bytes"}.get(
            type(value), "string"
        )
        members = {f"{kind}_value": value}
        if isinstance(value, list):
            members = {"array_value": {"values": value}}
        elif isinstance(value, dict):
            pairs = [{"key": name, "value": item} for name, item in value.items()]
            members = {"kvlist_value": {"values": pairs}}
    for name, item in members.items():
        with suppress(KeyError, TypeError, ValueError, OverflowError, AttributeError, DecodeError):
            if not fields[name].message_type:
                setattr(message, name, item)
            elif fields[name].is_repeated:
                for each in item:
                    _fill(getattr(message, name).add(), each)
            else:
                _fill(getattr(message, name), item)


def _edited_database(data, edit):
    with closing(sqlite3.connect(":memory:")) as database:
        database.deserialize(data[:18] + b"\1\1" + data[20:])  # without its write-ahead log
        names = [
            n for (n,) in database.execute("SELECT name FROM sqlite_master WHERE type='table'")
        ]
        tables = {
            name: list(map(list, database.execute(f"SELECT * FROM {name}"))) for name in names
        }
        edit(list((tables := _opened(tables)).values()))
        for name, rows in _closed(tables).items():
            database.execute(f"DELETE FROM {name}")
            for row in rows:
                with suppress(sqlite3.Error, TypeError, ValueError, OverflowError):
                    cells = [pickle.dumps(c) if isinstance(c, dict | list) else c for c in row]
                    marks = ", ".join("?" * len(cells))
                    database.execute(f"INSERT INTO {name} VALUES ({marks})", cells)
        database.commit()
        return database.serialize()


def places(value):
    """Each value inside this one, as its container and its key there."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])
