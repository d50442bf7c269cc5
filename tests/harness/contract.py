"""Holds real answers to the OpenAPI document. A field that it does not name is a fault too."""

import re
from functools import cache
from urllib.parse import urlsplit

import jsonschema_rs
from drf_spectacular.generators import SchemaGenerator


def check_answer(method, url, response):
    media_type = response.headers.get("Content-Type", "")
    route = next(
        (route for pattern, route in _routes() if pattern.fullmatch(urlsplit(url).path)), ""
    )
    operation = _document()["paths"].get(route, {}).get(method.lower())
    if operation and media_type.endswith("json") and response.status_code != 500:
        status = str(response.status_code)
        status = status if status in operation["responses"] else f"{status[0]}XX"
        where = ("paths", route, method.lower(), "responses", status, "content", media_type)
        _validator(*where, "schema").validate(response.json())


def check_component(name, document):
    _validator("components", "schemas", name).validate(document)


@cache
def _document():
    return _strict(SchemaGenerator().get_schema(public=True))


@cache
def _routes():
    """Those with the most fixed text first, so that `/users/import` is not taken for a user."""
    routes = sorted(_document()["paths"], key=lambda route: -len(re.sub(r"{\w+}", "", route)))
    return [(re.compile(re.sub(r"{\w+}", "[^/]+", route)), route) for route in routes]


@cache
def _validator(*path):
    schema = _document()
    for key in path:
        schema = schema[key]
    return jsonschema_rs.Draft7Validator(
        {"allOf": [schema], "components": _document()["components"]}
    )


def _strict(node):
    """OpenAPI's schemas as JSON Schema, with closed objects."""
    if isinstance(node, list):
        return list(map(_strict, node))
    if not isinstance(node, dict):
        return node
    node = {key: _strict(value) for key, value in node.items()}
    if node.get("type") == "object" and "properties" in node:
        node.setdefault("additionalProperties", False)
    return {"anyOf": [node, {"type": "null"}]} if node.get("nullable") is True else node
