"""Every error as `application/problem+json` (RFC 9457), with a stable `code`."""

import errno
import logging
import math
from collections.abc import Iterator
from http import HTTPStatus
from itertools import islice
from typing import Any

from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, JsonResponse
from psycopg.errors import ReadOnlySqlTransaction
from rest_framework import exceptions

from notifier.errors import LimitReached, Refusal, Unauthenticated
from notifier.validation import fields

logger = logging.getLogger(__name__)

CONTENT_TYPE = "application/problem+json"


class FieldError(fields.Document):
    field = fields.Text()
    detail = fields.Text()


class Problem(fields.Document):
    title = fields.Text()
    status = fields.Whole()
    code = fields.Text(help_text="Stable: branch on this.")
    detail = fields.Text()
    field = fields.Text(required=False)
    errors = FieldError(  # type: ignore[assignment]
        many=True, required=False, help_text=f"Up to {fields.MAX_ERRORS} fields that are wrong."
    )


def document(
    status: int, code: str, detail: str, field: str | None = None, **more: Any
) -> dict[str, Any]:
    about = {"field": field, "detail": f"{field}: {detail}"} if field else {"detail": detail}
    return Problem.serialize(
        title=HTTPStatus(status).phrase, status=status, code=code, **about, **more
    )


def describe(error: Refusal | exceptions.ValidationError) -> dict[str, Any]:
    if isinstance(error, Refusal):
        return document(error.status, error.code, error.detail, error.field)
    faults = list(islice(_flatten(error.detail, ""), fields.MAX_ERRORS))
    field, first = faults[0]
    code = first.code if first.code in ("required", "unknown_field") else "invalid"
    errors = [{"field": field, "detail": str(detail)} for field, detail in faults]
    return document(422, str(code), str(first), field, errors=errors)


def respond(body: dict[str, Any], headers: dict[str, str] | None = None) -> JsonResponse:
    return JsonResponse(body, status=body["status"], content_type=CONTENT_TYPE, headers=headers)


def handle_exception(error: Exception, context: dict[str, Any]) -> JsonResponse | None:
    if isinstance(error, LimitReached):
        return respond(describe(error), {"Retry-After": str(error.retry_after)})
    if isinstance(error, Unauthenticated):
        return respond(describe(error), {"WWW-Authenticate": "Bearer"})
    if isinstance(error, Refusal | exceptions.ValidationError):
        return respond(describe(error))
    if isinstance(error, exceptions.Throttled):
        body = document(429, "rate_limited", "This key has made too many requests.")
        return respond(body, {"Retry-After": str(math.ceil(error.wait or 1))})  # type: ignore[attr-defined]
    if isinstance(error, exceptions.APIException):
        return respond(document(error.status_code, error.default_code, str(error.detail)))
    if isinstance(error, OperationalError | InterfaceError) or isinstance(
        error.__cause__, ReadOnlySqlTransaction
    ):
        logger.warning("The database is away: %s", error)
        return _unavailable("The database is away.")
    if isinstance(error, OSError) and error.errno == errno.ENOSPC:
        logger.warning("The disk is full")
        return _unavailable("There is no room for so large a request now.")
    return None


def bad_request(request: HttpRequest, exception: Exception) -> JsonResponse:
    detail = "The request cannot be read, or its Host is not in NOTIFIER_ALLOWED_HOSTS."
    return respond(document(400, "bad_request", detail))


def not_found(request: HttpRequest, exception: Exception) -> JsonResponse:
    return respond(document(404, "not_found", "Nothing is here. The routes are listed at /docs."))


def server_error(request: HttpRequest) -> JsonResponse:
    return respond(document(500, "server_error", "Notifier failed. Its log says why."))


def _unavailable(cause: str) -> JsonResponse:
    body = document(503, "unavailable", f"{cause} Repeat the request unchanged.")
    return respond(body, {"Retry-After": "2"})


def _flatten(detail: Any, path: str) -> Iterator[tuple[str, exceptions.ErrorDetail]]:
    if isinstance(detail, exceptions.ErrorDetail):
        yield path, detail
        return
    for key, item in detail.items() if isinstance(detail, dict) else enumerate(detail):
        if isinstance(item, exceptions.ErrorDetail) or key == "non_field_errors":
            yield from _flatten(item, path)
        elif isinstance(key, int):
            yield from _flatten(item, f"{path}[{key}]")
        else:
            yield from _flatten(item, f"{path}.{key}" if path else key)
