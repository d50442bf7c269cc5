"""Adds to the OpenAPI document what all routes have in common."""

from typing import Any

from drf_spectacular.extensions import OpenApiSerializerExtension, OpenApiSerializerFieldExtension
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.plumbing import ResolvedComponent, is_serializer

from notifier.api import problems
from notifier.callbacks.documents import CallbackEvent


class ItemsExtension(OpenApiSerializerFieldExtension):
    target_class = "notifier.validation.fields.Items"

    def map_serializer_field(self, auto_schema: AutoSchema, direction: Any) -> dict[str, Any]:
        item = auto_schema.resolve_serializer(self.target.item, direction).ref
        return {"type": "array", "items": item, "maxItems": self.target.limit}


class DeviceExtension(OpenApiSerializerExtension):
    target_class = "notifier.people.documents.Device"

    def map_serializer(self, auto_schema: AutoSchema, direction: Any) -> dict[str, Any]:
        schema = auto_schema._map_serializer(self.target, direction, bypass_extensions=True)
        # A request may have a subscription in its place, but every answer has a token.
        if direction == "response":
            schema["required"].append("token")
        return schema


class Schema(AutoSchema):
    def get_auth(self) -> list[Any]:
        name = getattr(self.view, "security_scheme", "apiKey")
        scheme = {"type": "http", "scheme": "bearer"}
        self.registry.register_on_missing(
            ResolvedComponent(name, ResolvedComponent.SECURITY_SCHEMA, scheme, name)
        )
        return [{name: []}]

    def get_description(self) -> str:  # type: ignore[override]
        handler = getattr(self.view, self.method.lower())
        scopes = " or ".join(f"`{scope}`" for scope in getattr(self.view, "scopes", ()))
        needs = f"Scope: {scopes}." if scopes else "Takes a user's token."
        return f"{super().get_description() if handler.__doc__ else ''}\n\n{needs}".strip()

    def get_operation(self, *args: Any, **kwargs: Any) -> Any:
        operation = super().get_operation(*args, **kwargs)
        if operation:
            # Described as an answer, since it is Notifier that writes it.
            self.resolve_serializer(CallbackEvent, "response")
            problem = self.resolve_serializer(problems.Problem, "response").ref
            content = {problems.CONTENT_TYPE: {"schema": problem}}
            operation["responses"]["4XX"] = {"description": "Refused.", "content": content}
            operation["responses"]["503"] = {"description": "Try again.", "content": content}
        return operation

    def _get_response_bodies(self, direction: Any = "response") -> Any:
        # drf-spectacular takes every DELETE to answer 204, even one that names a body.
        if self.method == "DELETE" and is_serializer(body := self.get_response_serializers()):
            return {"200": self._get_response_for_code(body, "200", direction=direction)}
        return super()._get_response_bodies(direction)

    def _map_basic_serializer(self, serializer: Any, direction: Any) -> Any:
        schema = super()._map_basic_serializer(serializer, direction)
        return schema | {"additionalProperties": False} if direction == "request" else schema
