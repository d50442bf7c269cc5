"""A user's preferences and blocks."""

import json
from typing import Any

from django.db import transaction
from drf_spectacular.utils import PolymorphicProxySerializer, extend_schema
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response

from notifier.api.endpoint import Endpoint
from notifier.errors import Refusal
from notifier.models import Scope
from notifier.people import blocks, documents, preferences, recipients
from notifier.people.choices import Choice
from notifier.people.documents import AnyChannel, Block, Preference
from notifier.validation import fields, values

MAX_CHOICES = 100
MAX_EVIDENCE_BYTES = 1024


class PreferenceChoice(fields.Body):
    type = fields.Text(
        max_length=100, help_text="A type, a category, or `*` for all that can be switched off."
    )
    channel = AnyChannel()
    enabled = fields.Flag()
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


_CHOICES = fields.List(child=PreferenceChoice(), max_length=MAX_CHOICES)


class PreferencesView(Endpoint):
    scopes = (Scope.USERS,)

    @extend_schema(responses=Preference(many=True))
    def get(self, request: Request, user_id: str) -> Response:
        """The preferences in effect."""
        return Response(documents.preferences_in_effect(recipients.get(user_id)))

    @extend_schema(
        request=PolymorphicProxySerializer(
            "PreferenceChoices",
            [PreferenceChoice, PreferenceChoice(many=True)],
            resource_type_field_name=None,
            many=False,
        ),
        responses=Preference(many=True),
    )
    def put(self, request: Request, user_id: str) -> Response:
        """Make one choice, or a list of up to 100 in order. All are in force on return, or none."""
        body = self.read_json()
        is_list = isinstance(body, list)
        given = (
            _CHOICES.run_validation(body) if is_list else [self.validate(PreferenceChoice, body)]
        )
        recipient = recipients.get(user_id)
        with transaction.atomic():
            for index, item in enumerate(given):
                choice = Choice(item["type"], item["channel"], item["enabled"])
                try:
                    preferences.choose(
                        recipient, choice, source=self.author, evidence=item.get("evidence")
                    )
                except Refusal as refusal:
                    if is_list and refusal.field == "type":
                        refusal.field = f"[{index}].type"
                    raise
        return Response(documents.preferences_in_effect(recipient))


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
