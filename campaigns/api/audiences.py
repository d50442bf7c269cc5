"""A campaign's audience, as callers send it."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.exceptions import ValidationError

from campaigns.managing import editing
from campaigns.models import Source
from campaigns.targeting import conditions
from notifier.errors import Invalid
from notifier.validation import fields

_SOURCES = {
    "all": Source.ALL,
    "userIds": Source.USER_IDS,
    "listId": Source.LIST,
    "matchId": Source.MATCH,
}
_FIELDS = "`locale`, `timezone`, `email`, `phone`, `createdAt` or `attributes.<name>`."


@extend_schema_field(
    {"description": "A string, a number or a boolean; a list for `in` and `notIn`."}
)
class _Operand(serializers.Field):
    def to_internal_value(self, data: Any) -> Any:
        return data


class PlainCondition(fields.Body):
    field = fields.Text(max_length=200, help_text=_FIELDS)
    op = fields.Choice(list(conditions.OPERATORS))
    value = _Operand(required=False, allow_null=True)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        try:
            return conditions.clean(attrs["field"], attrs["op"], attrs.get("value"))
        except Invalid as error:
            raise ValidationError({str(error.field): [error.detail]}) from None


class Condition(PlainCondition):
    """Either `field`, `op` and `value`, or `any` alone."""

    field = fields.Text(max_length=200, help_text=_FIELDS, required=False)
    op = fields.Choice(list(conditions.OPERATORS), required=False)
    any = fields.List(
        child=PlainCondition(),
        allow_empty=False,
        max_length=conditions.MAX_CONDITIONS,
        required=False,
        help_text="At least one of these must hold.",
    )

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if "any" in attrs:
            if len(attrs) > 1:
                raise ValidationError("Give either `any`, or `field` and `op`.")
            return attrs
        if missing := [name for name in ("field", "op") if name not in attrs]:
            raise ValidationError(dict.fromkeys(missing, ("This field is required.",)), "required")
        return super().validate(attrs)


class CampaignAudience(fields.Body):
    """One of `all`, `userIds`, `listId` and `matchId`, or else a `filter` of everyone.

    A `filter` may also narrow a `listId` or a `matchId`.
    """

    all = fields.Flag(required=False)
    userIds = fields.Distinct(
        child=fields.Identifier(),
        allow_empty=False,
        max_length=editing.MAX_USER_IDS,
        required=False,
    )
    listId = fields.Identifier(required=False)
    matchId = fields.Identifier(required=False, help_text="Everyone with a team in this match.")
    filter = fields.List(
        child=Condition(), allow_empty=False, max_length=conditions.MAX_CONDITIONS, required=False
    )
    excludeListIds = fields.Distinct(child=fields.Identifier(), max_length=50, required=False)

    def validate(self, attrs: dict[str, Any]) -> editing.Audience:
        filter = attrs.get("filter", [])
        source, *more = [s for name, s in _SOURCES.items() if attrs.get(name)] or [Source.FILTER]
        if more or (source not in editing.FILTERED if filter else source == Source.FILTER):
            raise ValidationError(
                "Give exactly one of `all: true`, `userIds`, `listId`, `matchId` and `filter`, "
                "or a `filter` beside `listId` or `matchId`."
            )
        if len(conditions.flattened(filter)) > conditions.MAX_CONDITIONS:
            detail = f"May hold {conditions.MAX_CONDITIONS} conditions, with those inside `any`."
            raise ValidationError({"filter": [detail]})
        return editing.Audience(
            source,
            tuple(attrs.get("userIds", ())),
            attrs.get("listId"),
            tuple(filter),
            tuple(attrs.get("excludeListIds", ())),
            attrs.get("matchId"),
        )
