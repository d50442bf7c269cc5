"""Reads request bodies, within stated limits."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any

from django.http import HttpRequest
from rest_framework.exceptions import UnsupportedMediaType
from rest_framework.request import Request

from notifier.errors import Malformed, TooLarge
from notifier.validation.storable import MAX_DEPTH

MEGABYTE = 1 << 20
MAX_VALUES = 1_500_000
MAX_CONTAINERS = 400_000


def media_type(request: Request | HttpRequest) -> str:
    return request.META.get("CONTENT_TYPE", "").partition(";")[0].strip().lower()


def charset(request: Request) -> str:
    return (request._request.content_params or {}).get("charset", "")


def length(request: Request | HttpRequest) -> int:
    """Return the body's size. The site's gateway has taken it in whole, so this is exact."""
    declared = request.META.get("CONTENT_LENGTH") or ""
    return int(declared) if str(declared).isdigit() else 0


def too_large(limit: int) -> TooLarge:
    size = f"{limit // MEGABYTE} MB" if limit >= MEGABYTE else f"{limit // 1024} KB"
    return TooLarge("too_large", f"The body may take {size} here.")


def pieces(request: Request | HttpRequest, limit: int) -> Iterator[bytes]:
    if length(request) > limit:
        raise too_large(limit)
    return iter(partial(request.read, MEGABYTE), b"")


def read_json(request: Request | HttpRequest, limit: int, max_values: int = MAX_VALUES) -> Any:
    """Parse the body, which may be empty. Pass the result to `check_storable` next."""
    raw, containers, commas = bytearray(), 0, 0
    for piece in pieces(request, limit):
        # Parsed, each value takes 50 times the two or three bytes that it may take here.
        containers += piece.count(b"[") + piece.count(b"{")
        commas += piece.count(b",")
        if containers > MAX_CONTAINERS or commas > max_values:
            most = f"{max_values:,} values, and {MAX_CONTAINERS:,} lists and objects"
            raise TooLarge("too_large", f"The body may hold {most}.")
        raw += piece
    if not raw or raw.isspace():
        return {}
    if not media_type(request).endswith("json"):
        raise UnsupportedMediaType("", "Send JSON, with `Content-Type: application/json`.")
    try:
        return json.loads(raw.decode("utf-8-sig"))
    except RecursionError:
        raise Malformed("too_deep", f"JSON may nest {MAX_DEPTH} levels deep.") from None
    except json.JSONDecodeError as error:
        detail = f"The body is not JSON: {error.msg}, at line {error.lineno}, column {error.colno}."
        raise Malformed("malformed_json", detail) from None
    except ValueError:
        detail = "The body is not UTF-8, or holds a number with thousands of digits."
        raise Malformed("malformed_json", detail) from None
