"""Turns any error under /admin/ into a page with a way back."""

import logging
from http import HTTPStatus
from typing import cast

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.template.loader import render_to_string
from django.template.response import SimpleTemplateResponse
from django.utils.deprecation import MiddlewareMixin
from django.utils.http import url_has_allowed_host_and_scheme
from psycopg.errors import ReadOnlySqlTransaction

from notifier.errors import Refusal

logger = logging.getLogger(__name__)

_WORDS: dict[int, tuple[str, str]] = {
    HTTPStatus.BAD_REQUEST: (
        "That request cannot be read",
        "It may be too large, or this site's name may be missing from NOTIFIER_ALLOWED_HOSTS.",
    ),
    HTTPStatus.FORBIDDEN: (
        "This is not for your group",
        "Nothing was done. Ask a colleague whose job it is, or an administrator for access.",
    ),
    HTTPStatus.NOT_FOUND: (
        "Nothing is here",
        "It may have been erased, deleted or removed with age, or the address may be mistyped.",
    ),
    HTTPStatus.METHOD_NOT_ALLOWED: (
        "This address is not a page",
        "Nothing was done. It works only through its button.",
    ),
    HTTPStatus.INTERNAL_SERVER_ERROR: (
        "Notifier failed",
        "Its log says why. If you were changing something, look whether that happened before you "
        "try again.",
    ),
    HTTPStatus.SERVICE_UNAVAILABLE: (
        "Notifier is not available",
        "Its database does not answer or is read-only, or its disk is full. Try again in a moment.",
    ),
}
_REFUSED = ("That cannot be done", "")
_EXPIRED = (
    "That form has expired",
    "Nothing was done: its CSRF token is missing or old, as after a new login. Go back, copy what "
    "you typed, and reload it.",
)


class ErrorPages(MiddlewareMixin):
    """Middleware that rewrites errors as pages.

    A view's own `TemplateResponse` is left as it is.
    """

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        vars(request)["error"] = error
        return HttpResponse(status=error.status) if isinstance(error, Refusal) else None

    def process_response(
        self, request: HttpRequest, response: HttpResponseBase
    ) -> HttpResponseBase:
        is_error = response.status_code >= HTTPStatus.BAD_REQUEST
        if is_error and not isinstance(response, SimpleTemplateResponse):
            rewrite(request, cast(HttpResponse, response))
        return response


def rewrite(request: HttpRequest, response: HttpResponse) -> None:
    """Replace an error response's body with a page. Its status and its other headers stay."""
    response.content = _page(request, *_words(request, response.status_code))
    response["Content-Type"] = "text/html; charset=utf-8"
    response["Content-Length"] = len(response.content)


def _words(request: HttpRequest, status: int) -> tuple[str, str]:
    title, advice = _WORDS.get(status, _REFUSED)
    match getattr(request, "error", None):
        case Refusal(detail=detail):
            return _REFUSED[0], detail
        case PermissionDenied(args=[detail]):
            return title, detail
        case OperationalError() | InterfaceError() | Exception(__cause__=ReadOnlySqlTransaction()):
            return _WORDS[HTTPStatus.SERVICE_UNAVAILABLE]
        case None if status == HTTPStatus.FORBIDDEN:
            # Only the check of the CSRF token refuses without raising.
            return _EXPIRED
    return title, advice


def _page(request: HttpRequest, title: str, advice: str) -> str:
    context = {"title": title, "advice": advice}
    try:
        if hasattr(request, "user") and admin.site.has_permission(request):
            shared = admin.site.each_context(request) | {"way_back": _way_back(request)}
            return render_to_string("admin/error.html", shared | context, request)
    except Exception:
        # The sidebar needs the database, which may be what has failed.
        logger.warning("Could not show an error inside the admin's frame")
    return render_to_string("admin/error_alone.html", context)


def _way_back(request: HttpRequest) -> str:
    before = request.headers.get("Referer", "")
    is_ours = url_has_allowed_host_and_scheme(before, request.get_host())
    return before if is_ours and before != request.build_absolute_uri() else ""
