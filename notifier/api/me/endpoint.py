"""The base of every view under `/me`: origin, token, and a rate limit for each user."""

from typing import ClassVar

from django.conf import settings
from rest_framework.request import Request

from notifier.api import user_tokens
from notifier.api.endpoint import UserEndpoint, bearer
from notifier.api.throttle import draw
from notifier.errors import Forbidden, LimitReached, Unauthenticated
from notifier.models import Recipient, Scope

REQUESTS_PER_MINUTE = 300


class MeEndpoint(UserEndpoint):
    scopes: ClassVar[tuple[Scope, ...]] = ()
    security_scheme = "userToken"
    max_body_bytes = 65_536
    token: user_tokens.UserToken

    def perform_authentication(self, request: Request) -> None:
        # The browser would hide the answer, but only after the request had had its effect.
        if request.headers.get("Origin") not in (None, *settings.CORS_ALLOWED_ORIGINS):
            raise Forbidden("origin_not_allowed", "This origin is not in NOTIFIER_ALLOWED_ORIGINS.")
        if not (token := user_tokens.read(bearer(request))):
            raise _no_token()
        # The second look lets a new key's token work at once.
        key = user_tokens.issuing_keys().get(token.key)
        if not (key := key or user_tokens.issuing_keys(check_now=True).get(token.key)):
            raise _no_token()
        # The limit comes before the query, so that a request over it costs the database nothing.
        allowed, seconds = draw(request, "me", token.recipient, REQUESTS_PER_MINUTE)
        if not allowed:
            detail = "This user has made too many requests."
            raise LimitReached(detail, retry_after=seconds, code="rate_limited")
        if not (recipient := Recipient.objects.filter(pk=token.recipient).first()):
            raise _no_token()
        self.token, self.key, self.recipient = token, key, recipient

    def check_permissions(self, request: Request) -> None:
        """Allow the request, since a token opens all of `/me`."""

    def check_throttles(self, request: Request) -> None:
        """Leave the key's limit alone, so that users cannot spend what its codes need."""

    @property
    def author(self) -> str:
        return f"The user, signed in through {self.key.caller.name}"


def _no_token() -> Unauthenticated:
    detail = (
        "Send a user's token as `Authorization: Bearer <token>`. If it has expired, your backend"
        " gets another from `POST /users/{id}/tokens`."
    )
    return Unauthenticated("unauthenticated", detail)
