"""The base of every API view: key, scope, rate limit, path and body checks."""

from datetime import datetime
from functools import cached_property
from typing import Any, ClassVar

from django.http import HttpRequest
from django.utils import timezone
from rest_framework import serializers
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.request import Request
from rest_framework.views import APIView

from notifier.api import api_keys, bodies
from notifier.api.throttle import KeyThrottle
from notifier.errors import Forbidden, Invalid, Unauthenticated
from notifier.models import ApiKey, Recipient, Scope
from notifier.people import recipients
from notifier.validation import fields, values
from notifier.validation.storable import check_storable

# Where the site's gateway notes when a request began to arrive.
ARRIVED_AT = "notifier.arrived_at"


class AlwaysJson(BaseContentNegotiation):
    def select_renderer(self, request: Request, renderers: Any, format_suffix: Any = None) -> Any:
        return renderers[0], renderers[0].media_type


def bearer(request: HttpRequest | Request) -> str:
    scheme, _, secret = request.META.get("HTTP_AUTHORIZATION", "").strip().partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


def key_of(request: HttpRequest | Request) -> ApiKey:
    if (secret := bearer(request)) and (key := api_keys.find(secret)):
        return key
    raise Unauthenticated("unauthenticated", "Send a valid key as `Authorization: Bearer <key>`.")


class Endpoint(APIView):
    # A key needs one of these.
    scopes: ClassVar[tuple[Scope, ...]]
    security_scheme: ClassVar[str] = "apiKey"
    max_body_bytes: ClassVar[int] = bodies.MEGABYTE

    content_negotiation_class = AlwaysJson
    metadata_class = None
    throttle_classes = [KeyThrottle]
    key: ApiKey

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        for name, value in kwargs.items():
            try:
                (values.push_token if name == "token" else values.identifier)(value)
            except ValueError as error:
                raise Invalid(name.replace("_id", "Id"), str(error)) from None

    def perform_authentication(self, request: Request) -> None:
        self.key = key_of(request)

    def check_permissions(self, request: Request) -> None:
        if not any(scope in self.key.scopes for scope in self.scopes):
            raise Forbidden("missing_scope", f"This key lacks the `{self.scopes[0]}` scope.")

    @property
    def author(self) -> str:
        """Return the name to record for changes made by this request."""
        return f"API: {self.key.caller.name}"

    @property
    def arrived_at(self) -> datetime:
        return self.request.META.get(ARRIVED_AT) or timezone.now()

    def read(
        self, shape: type[serializers.Serializer], *, check_items: bool = True
    ) -> dict[str, Any]:
        """Return the validated JSON body.

        Without `check_items`, call `check_storable` on each item.
        """
        return self.validate(shape, self.read_json(check_items=check_items))

    def read_json(self, *, check_items: bool = True) -> Any:
        data = bodies.read_json(self.request, self.max_body_bytes)
        if check_items:
            check_storable(data)
        return data

    def validate(self, shape: type[serializers.Serializer], data: Any) -> dict[str, Any]:
        if data is None:
            raise Invalid("", "The body must be a JSON object.")
        return fields.shared(shape).run_validation(data)


class UserEndpoint(Endpoint):
    """A view of one user, whom the path names. Under `/me`, the token does."""

    scopes: ClassVar[tuple[Scope, ...]] = (Scope.USERS,)

    @cached_property
    def recipient(self) -> Recipient:
        return recipients.get(self.kwargs["user_id"])
