"""Django's middleware for people who are logged in, which the API's requests need not pay for."""

from typing import Any

from django.contrib.auth.middleware import AuthenticationMiddleware
from django.contrib.messages.middleware import MessageMiddleware
from django.contrib.sessions.middleware import SessionMiddleware
from django.http import HttpRequest
from django.utils.deprecation import MiddlewareMixin

from notifier.admin.error_pages import ErrorPages


def is_for_admin(request: HttpRequest) -> bool:
    return request.path_info.startswith("/admin/")


class _AdminOnly(MiddlewareMixin):
    def __call__(self, request: HttpRequest) -> Any:
        return super().__call__(request) if is_for_admin(request) else self.get_response(request)


class AdminErrors(_AdminOnly, ErrorPages):
    def process_exception(self, request: HttpRequest, error: Exception) -> Any:
        return super().process_exception(request, error) if is_for_admin(request) else None


class AdminSessions(_AdminOnly, SessionMiddleware):
    pass


class AdminUsers(_AdminOnly, AuthenticationMiddleware):
    pass


class AdminMessages(_AdminOnly, MessageMiddleware):
    pass
