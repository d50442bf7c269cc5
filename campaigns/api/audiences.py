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
    "segmentId": Source.SEGMENT,
    "listId": Source.LIST,
    "matchId": Source.MATCH,
}
_FIELDS = (
    "`locale`, `timezone`, `email`, `phone`, `createdAt`, `lastClick`, `events.<name>` "
    "or `attributes.<name>`."
)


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
    asText = fields.Flag(required=False, help_text="Compare a date letter by letter.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        try:
            return conditions.clean(
                attrs["field"], attrs["op"], attrs.get("value"), as_text=attrs.get("asText", False)
            )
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


def filter_field(**options: Any) -> fields.List:
    return fields.List(
        child=Condition(),
        allow_empty=False,
        max_length=conditions.MAX_CONDITIONS,
        validators=[_check_size],
        **options,
    )


def _check_size(filter: list[conditions.Condition]) -> None:
    if len(conditions.flattened(filter)) > conditions.MAX_CONDITIONS >= len(filter):
        detail = f"May hold {conditions.MAX_CONDITIONS} conditions, with those inside `any`."
        raise ValidationError(detail)


class CampaignAudience(fields.Body):
    """One of `all`, `userIds`, `segmentId`, `listId` and `matchId`, or else a `filter` of everyone.

    A `filter` may also narrow a `segmentId`, a `listId` or a `matchId`.
    """

    all = fields.Flag(required=False)
    userIds = fields.Distinct(
        child=fields.Identifier(),
        allow_empty=False,
        max_length=editing.MAX_USER_IDS,
        required=False,
    )
    segmentId = fields.Identifier(required=False)
    listId = fields.Identifier(required=False)
    matchId = fields.Identifier(required=False, help_text="Everyone with a team in this match.")
    filter = filter_field(required=False)
    excludeListIds = fields.Distinct(child=fields.Identifier(), max_length=50, required=False)
    excludeSegmentIds = fields.Distinct(
        child=fields.Identifier(), max_length=editing.MAX_EXCLUDED_SEGMENTS, required=False
    )

    def validate(self, attrs: dict[str, Any]) -> editing.Audience:
        filter = attrs.get("filter", [])
        source, *more = [s for name, s in _SOURCES.items() if attrs.get(name)] or [Source.FILTER]
        if more or (source not in editing.FILTERED if filter else source == Source.FILTER):
            raise ValidationError(
                "Give exactly one of `all: true`, `userIds`, `segmentId`, `listId`, `matchId` and "
                "`filter`, or a `filter` beside `segmentId`, `listId` or `matchId`."
            )
        return editing.Audience(
            source,
            tuple(attrs.get("userIds", ())),
            attrs.get("listId"),
            tuple(filter),
            tuple(attrs.get("excludeListIds", ())),
            attrs.get("matchId"),
            attrs.get("segmentId"),
            tuple(attrs.get("excludeSegmentIds", ())),
        )
