"""Decides how large a body may be before it is taken in, by its route and its sender."""

from io import BytesIO
from typing import Any, NamedTuple

from django.conf import settings
from django.contrib import auth
from django.contrib.sessions.backends.db import SessionStore
from django.core.handlers.wsgi import WSGIRequest
from django.db import close_old_connections
from django.urls import Resolver404, resolve

from config.site.middleware import is_for_admin
from notifier.api import bodies, endpoint
from notifier.api.me.endpoint import MeEndpoint

# For webhooks, whose signatures can be checked only once the body is in. Views may allow less.
STRANGERS_BYTES = 16 * bodies.MEGABYTE
STAFF_BYTES = 2048 * bodies.MEGABYTE


class Admission(NamedTuple):
    limit: int
    # The sender has shown a key or a member of staff's session.
    known: bool


def admit(environ: dict[str, Any]) -> Admission:
    """Return the limit on this request's body.

    An API route without a valid key raises Unauthenticated.
    """
    request = WSGIRequest(environ | {"wsgi.input": BytesIO()})
    close_old_connections()
    view = view_of(request.path_info)
    if issubclass(view, MeEndpoint):
        return Admission(view.max_body_bytes, known=False)
    if issubclass(view, endpoint.Endpoint):
        endpoint.key_of(request)
        return Admission(view.max_body_bytes, known=True)
    if is_for_admin(request) and _is_staff(request):
        return Admission(STAFF_BYTES, known=True)
    return Admission(STRANGERS_BYTES, known=False)


def view_of(path: str) -> type:
    """Return the class of the API view that serves a path, or else `object`."""
    try:
        return getattr(resolve(path).func, "cls", object)
    except Resolver404:
        return object


def _is_staff(request: WSGIRequest) -> bool:
    session = SessionStore(request.COOKIES.get(settings.SESSION_COOKIE_NAME))
    # Only a look: `auth.get_user` may change the session, whose new cookie would be lost here.
    return session.get(auth.BACKEND_SESSION_KEY) in settings.AUTHENTICATION_BACKENDS
