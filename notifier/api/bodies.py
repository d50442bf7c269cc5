"""Reads request bodies, within stated limits."""

import json
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from rest_framework.exceptions import UnsupportedMediaType
from rest_framework.request import Request

from notifier.errors import Malformed, TooLarge
from notifier.validation.storable import MAX_DEPTH

MEGABYTE = 1 << 20


def media_type(request: Request) -> str:
    return (request.content_type or "").partition(";")[0].strip().lower()


def charset(request: Request) -> str:
    return (request._request.content_params or {}).get("charset", "")


def too_large(limit: int) -> TooLarge:
    return TooLarge("too_large", f"The body may take {limit // MEGABYTE} MB here.")


def spool(request: Request, limit: int) -> IO[bytes]:
    """Return the body as a file, which moves to disk once it is large."""
    declared = request.META.get("CONTENT_LENGTH") or ""
    if declared.isdigit() and int(declared) > limit:
        raise too_large(limit)
    # Django takes a chunked body for an empty one.
    chunked = "chunked" in request.META.get("HTTP_TRANSFER_ENCODING", "").lower()
    source = request.META["wsgi.input"] if chunked else request._request
    body = SpooledTemporaryFile(max_size=16 * MEGABYTE)  # noqa: SIM115
    while piece := source.read(65_536):
        body.write(piece)
        if body.tell() > limit:
            raise too_large(limit)
    body.seek(0)
    return body


def read_json(request: Request, limit: int) -> Any:
    """Parse the body, which may be empty. Pass the result to `check_storable` next."""
    with spool(request, limit) as body:
        raw = body.read()
    if not raw.strip():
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
