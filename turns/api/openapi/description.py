"""The OpenAPI description. Ninja knows what a route takes; its docstring and `gives` add to it."""

from functools import cache
from http import HTTPStatus
from itertools import pairwise
from typing import Any, cast

import msgspec
from ninja.openapi.schema import OpenAPISchema
from ninja.operation import Operation

from turns.api.answers import JSON, Reply
from turns.api.auth import May
from turns.api.openapi.introduction import INTRODUCTION, PATH_PARAMETERS, TAGS
from turns.api.routes import api
from turns.api.shapes import Error
from turns.record import limits

Json = dict[str, Any]

_REFERENCE = "#/components/schemas/{name}"


@cache
def description() -> Json:
    """Made on first use, so that it costs a server's start nothing."""
    described = _Description()
    described["info"]["description"] = INTRODUCTION
    described["tags"] = [{"name": name, "description": text} for name, text in TAGS.items()]
    # Ninja also lists the classes that group a query's parameters, to which nothing refers.
    text, schemas = str(described), described["components"]["schemas"].items()
    described["components"] = {
        "schemas": {
            name: each for name, each in schemas if _REFERENCE.format(name=name) + "'" in text
        },
        "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
    }
    return cast(Json, msgspec.to_builtins(dict(described), str_keys=True))


class _Description(OpenAPISchema):
    def __init__(self) -> None:
        super().__init__(api, api.get_root_path({}))

    def operation_details(self, operation: Operation) -> Json:
        details = super().operation_details(operation)
        summary, *more = (" ".join(part.split()) for part in operation.description.split("\n\n"))
        roles = [str(role) for role in cast(May, operation.auth_callbacks[0]).action.value]
        before = {b.strip("{}").split(":")[-1]: a for a, b in pairwise(operation.path.split("/"))}
        for parameter in details["parameters"]:
            if text := PATH_PARAMETERS.get(before.get(parameter["name"], "")):
                parameter["description"] = text
        return details | {
            "operationId": operation.view_func.__name__,
            "summary": summary,
            "description": "\n\n".join([*more, f"Roles: {', '.join(roles)}."]),
            "security": [{"token": []}],
            "x-least-role": roles[0],
            "x-roles": roles,
        }

    def request_body(self, operation: Operation) -> Json:
        """Ninja wraps an optional body together with its default, which generators refuse."""
        body = super().request_body(operation)
        for content in body.get("content", {}).values():
            (content["schema"],) = content["schema"].get("allOf", [content["schema"]])
        return body

    def responses(self, operation: Operation) -> dict[int, Json]:
        reply: Reply = vars(operation.view_func)["reply"]
        success: Json = {"description": HTTPStatus(reply.status).phrase}
        if reply.shape:
            success["content"] = {reply.media: {"schema": self._schema_of(reply.shape)}}
        error = self._schema_of(Error)
        return {reply.status: success} | {
            status: {"description": text, "content": {JSON: {"schema": dict(error)}}}
            for status, text in sorted((_usual_errors(operation) | dict(reply.errors)).items())
        }

    def deep_dict_update(self, main_dict: Json, update_dict: Json) -> None:
        """A route's own schema replaces the usual one; mixed, they would both have to hold."""
        if "schema" in update_dict:
            main_dict.pop("schema", None)
        super().deep_dict_update(main_dict, update_dict)

    def _schema_of(self, shape: Any) -> Json:
        (schema,), named = msgspec.json.schema_components([shape], ref_template=_REFERENCE)
        self.add_schema_definitions(named)
        return schema

    def add_schema_definitions(self, definitions: Json) -> None:
        """Ninja would let one class silently stand for another of the same name."""
        for name, schema in definitions.items():
            self.schemas.setdefault(name, schema)
            if _members(self.schemas[name]) != _members(schema):
                raise TypeError(f"two shapes of the API are named {name}")


def _members(schema: Json) -> set[str]:
    return {*schema.get("properties", ()), *schema.get("enum", ())}


def _usual_errors(operation: Operation) -> dict[int, str]:
    takes = {model.__ninja_param_source__ for model in operation.models}
    errors = {
        401: "The token is missing or not valid.",
        403: "The token's role may not do this.",
        503: "The studio is busy, or its database is away. Try again after `Retry-After`.",
    }
    if takes:
        errors[422] = "A parameter or the body cannot be used."
    if "path" in takes:
        errors[404] = "The project has no such thing."
    if "body" in takes:
        errors |= {
            400: "The body is not JSON.",
            413: f"The body is over {limits.megabytes(limits.BODY_BYTES)}.",
        }
    return errors
