"""Describe the encoded form of msgspec types, and compare a type with a recorded description.

Structs are matched by their position in the type graph, or by tag inside a union. Class and
attribute names therefore do not matter; only wire names do.
"""

import msgspec
from msgspec import inspect


def describe_types(root_types):
    """Return a JSON description of `root_types`, a mapping from label to type."""
    structs = {}
    roots = {
        label: _describe_type(inspect.type_info(root_type), structs)
        for label, root_type in root_types.items()
    }
    return {"roots": roots, "structs": structs}


def _describe_type(info, structs):
    match info:
        case inspect.StructType():
            label = f"{info.cls.__module__}.{info.cls.__qualname__}"
            if label not in structs:
                structs[label] = {}  # ends the recursion for a struct that contains itself
                structs[label] = {
                    "tag": info.tag and [info.tag_field, info.tag],
                    "array_like": info.array_like,
                    "fields": {f.encode_name: _describe_field(f, structs) for f in info.fields},
                }
            return {"struct": label}
        case inspect.UnionType():
            return {"union": [_describe_type(member, structs) for member in info.types]}
        case inspect.EnumType():
            return {"values": [member.value for member in info.cls]}
        case inspect.LiteralType():
            return {"values": list(info.values)}
        case inspect.CollectionType():
            return {"array": [_describe_type(info.item_type, structs)]}
        case inspect.TupleType():
            return {"tuple": [_describe_type(item, structs) for item in info.item_types]}
        case inspect.DictType():
            return {"map": [_describe_type(t, structs) for t in (info.key_type, info.value_type)]}
        case inspect.Metadata():
            return _describe_type(info.type, structs)
    return type(info).__name__.removesuffix("Type").lower()


def _describe_field(field, structs):
    description = {"type": _describe_type(field.type, structs)}
    if not field.required:
        has_factory = field.default_factory is not msgspec.NODEFAULT
        default = field.default_factory() if has_factory else field.default
        description["default"] = msgspec.json.decode(msgspec.json.encode(default))
    return description


def find_incompatibilities(recorded, current):
    """Return a message for each change by which `current` misreads data written as `recorded`.

    Both arguments are results of `describe_types`.
    """
    comparison = _Comparison(recorded["structs"], current["structs"])
    return [
        message
        for label, recorded_type in recorded["roots"].items()
        for message in comparison.compare_types(label, recorded_type, current["roots"][label])
    ]


class _Comparison:
    def __init__(self, recorded_structs, current_structs):
        self.recorded_structs = recorded_structs
        self.current_structs = current_structs
        self.visited_pairs = set()

    def compare_types(self, path, recorded, current):
        candidates = {_get_kind(m, self.current_structs): m for m in _get_members(current)}
        for member in _get_members(recorded):
            kind = _get_kind(member, self.recorded_structs)
            if kind not in candidates:
                yield f"{path}: no longer accepts {kind}"
            elif isinstance(member, dict):
                yield from self._compare_members(path, member, candidates[kind])

    def _compare_members(self, path, recorded, current):
        ((kind, recorded_content),) = recorded.items()
        if kind == "struct":
            yield from self._compare_structs(recorded_content, current[kind])
        elif kind == "values":
            missing = [value for value in recorded_content if value not in current[kind]]
            yield from (f"{path}: the value {value!r} was removed" for value in missing)
        else:
            for item_types in zip(recorded_content, current[kind], strict=True):
                yield from self.compare_types(path, *item_types)

    def _compare_structs(self, label, current_label):
        if (label, current_label) in self.visited_pairs:
            return
        self.visited_pairs.add((label, current_label))
        recorded, current = self.recorded_structs[label], self.current_structs[current_label]
        recorded_fields, current_fields = recorded["fields"], current["fields"]
        leading_names = list(current_fields)[: len(recorded_fields)]
        if recorded["array_like"] != current["array_like"]:
            yield f"{label}: array_like changed"
        elif recorded["array_like"] and leading_names != list(recorded_fields):
            yield f"{label}: the fields must begin with {list(recorded_fields)}, in this order"
        for name, field in recorded_fields.items():
            path = f"{label}.{name}"
            if name not in current_fields:
                yield f"{path}: the field was renamed or removed"
                continue
            yield from self.compare_types(path, field["type"], current_fields[name]["type"])
            if "default" in field and current_fields[name].get("default", ...) != field["default"]:
                yield f"{path}: the default is no longer {field['default']!r}"
        for name, field in current_fields.items():
            if name not in recorded_fields and "default" not in field:
                yield f"{label}.{name}: the new field has no default"


def _get_members(description):
    is_union = isinstance(description, dict) and "union" in description
    return description["union"] if is_union else [description]


def _get_kind(description, structs):
    """Return what distinguishes `description` from the other members of a union."""
    if isinstance(description, str):
        return description
    ((kind, content),) = description.items()
    if kind == "struct" and (tag := structs[content]["tag"]):
        return "a struct with {}={!r}".format(*tag)
    return f"a tuple of {len(content)}" if kind == "tuple" else kind
