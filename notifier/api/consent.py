"""A user's preferences and blocks."""

import json
from typing import Any, ClassVar

from django.db import transaction
from drf_spectacular.utils import PolymorphicProxySerializer, extend_schema
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response

from notifier.api.endpoint import Endpoint, UserEndpoint
from notifier.errors import Refusal
from notifier.models import Scope
from notifier.people import blocks, documents, preferences, recipients
from notifier.people.choices import Choice
from notifier.people.documents import AnyChannel, Block, Preference
from notifier.validation import fields, values

MAX_CHOICES = 100
MAX_EVIDENCE_BYTES = 1024


class OwnChoice(fields.Body):
    type = fields.Text(
        max_length=100, help_text="A type, a category, or `*` for all that can be switched off."
    )
    channel = AnyChannel()
    enabled = fields.Flag()


class PreferenceChoice(OwnChoice):
    evidence = fields.Object(
        required=False,
        allow_null=True,
        help_text="How consent was given, such as the form and its wording. Up to 1 KB.",
    )

    def validate_evidence(self, evidence: dict[str, Any] | None) -> dict[str, Any] | None:
        size = len(json.dumps(evidence, ensure_ascii=False, separators=(",", ":")).encode())
        if size > MAX_EVIDENCE_BYTES:
            raise ValidationError(f"May take {MAX_EVIDENCE_BYTES:,} bytes; this takes {size:,}.")
        return evidence


class NewBlock(fields.Body):
    reason = fields.Text(values.label, max_length=200, help_text="Support sees it.")
    until = fields.Moment(required=False, allow_null=True, help_text="Without it, for ever.")


def one_or_many(shape: type[OwnChoice]) -> PolymorphicProxySerializer:
    return PolymorphicProxySerializer(
        f"{shape.__name__}s", [shape, shape(many=True)], resource_type_field_name=None, many=False
    )


class PreferencesView(UserEndpoint):
    choice_shape: ClassVar[type[OwnChoice]] = PreferenceChoice

    @extend_schema(responses=Preference(many=True))
    def get(self, request: Request, **_: str) -> Response:
        """The preferences in effect."""
        return Response(documents.preferences_in_effect(self.recipient))

    @extend_schema(request=one_or_many(choice_shape), responses=Preference(many=True))
    def put(self, request: Request, **_: str) -> Response:
        """Make one choice, or a list of up to 100 in order. All are in force on return, or none."""
        body, shape = self.read_json(), self.choice_shape
        is_list = isinstance(body, list)
        given = (
            fields.List(child=shape(), max_length=MAX_CHOICES).run_validation(body)
            if is_list
            else [self.validate(shape, body)]
        )
        recipient = self.recipient
        with transaction.atomic():
            for index, item in enumerate(given):
                choice = Choice(item["type"], item["channel"], item["enabled"])
                try:
                    self.check_name(choice.name)
                    preferences.choose(
                        recipient, choice, source=self.author, evidence=item.get("evidence")
                    )
                except Refusal as refusal:
                    if is_list and refusal.field == "type":
                        refusal.field = f"[{index}].type"
                    raise
        return self.get(request)

    def check_name(self, name: str) -> None:
        """Refuse a type or category that this sender may not switch. A backend may switch any."""


class BlockView(Endpoint):
    scopes = (Scope.USERS,)

    @extend_schema(request=NewBlock, responses=Block)
    def put(self, request: Request, user_id: str, category: str) -> Response:
        """Stop a category or a type on every channel, whatever the user chooses."""
        body, recipient = self.read(NewBlock), recipients.get(user_id)
        until = body.get("until")
        block = blocks.put(recipient, category, body["reason"], until, source=self.author)
        return Response(Block.serialize(block))

    @extend_schema(responses={204: None})
    def delete(self, request: Request, user_id: str, category: str) -> Response:
        """Lift a block. Nothing else does, apart from its `until`."""
        blocks.lift(recipients.get(user_id), category, source=self.author)
        return Response(status=204)
