"""What callers send."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.exceptions import ValidationError

from campaigns.checking import previews
from campaigns.managing import editing
from campaigns.models import Source, State
from campaigns.targeting import conditions, local_times
from notifier.api import paging
from notifier.api.templates import Templates
from notifier.codes import Channel
from notifier.errors import Invalid
from notifier.validation import fields, values

_SOURCES = {
    "all": Source.ALL,
    "userIds": Source.USER_IDS,
    "listId": Source.LIST,
    "matchId": Source.MATCH,
    "filter": Source.FILTER,
}
_OPTIONAL: dict[str, Any] = {"required": False, "allow_null": True}


def _name(text: str) -> str:
    if not text.strip():
        raise ValueError("Must not be blank.")
    return text.strip()


@extend_schema_field(
    {"description": "A string, a number or a boolean; a list for `in` and `notIn`."}
)
class _Operand(serializers.Field):
    def to_internal_value(self, data: Any) -> Any:
        return data


class Condition(fields.Body):
    field = fields.Text(max_length=200, help_text="`locale`, `timezone` or `attributes.<name>`.")
    op = fields.Choice(list(conditions.OPERATORS))
    value = _Operand(**_OPTIONAL)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        try:
            return conditions.clean(attrs["field"], attrs["op"], attrs.get("value"))
        except Invalid as error:
            raise ValidationError({str(error.field): [error.detail]}) from None


class CampaignAudience(fields.Body):
    """Exactly one of `all`, `userIds`, `listId`, `matchId` and `filter`."""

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
        given = [source for name, source in _SOURCES.items() if attrs.get(name)]
        if len(given) != 1:
            raise ValidationError(
                "Give exactly one of `all: true`, `userIds`, `listId`, `matchId` and `filter`."
            )
        return editing.Audience(
            given[0],
            tuple(attrs.get("userIds", ())),
            attrs.get("listId"),
            tuple(attrs.get("filter", ())),
            tuple(attrs.get("excludeListIds", ())),
            attrs.get("matchId"),
        )


class CampaignChanges(fields.Body):
    """`null` clears a setting."""

    name = fields.Text(_name, max_length=200, required=False)
    channel = fields.Coded(Channel, required=False)
    templates = Templates(required=False)
    audience = CampaignAudience(required=False)
    type = fields.Text(
        max_length=100, required=False, help_text="A bulk type; `marketing` if unset."
    )
    sendAt = fields.Moment(source="send_at", **_OPTIONAL)
    localTime = fields.Text(local_times.parse, source="local_time", **_OPTIONAL)
    windowSeconds = fields.Whole(
        min_value=0, max_value=editing.LONGEST_WINDOW_SECONDS, source="window_seconds", **_OPTIONAL
    )
    rate = fields.Number(
        min_value=editing.LOWEST_RATE,
        max_value=editing.HIGHEST_RATE,
        help_text="People a second.",
        **_OPTIONAL,
    )
    firstWave = fields.Whole(min_value=1, max_value=10**9, source="first_wave", **_OPTIONAL)
    expiresAt = fields.Moment(source="expires_at", **_OPTIONAL)
    maxFailurePercent = fields.Whole(
        min_value=0, max_value=100, source="max_failure_percent", required=False
    )


class NewCampaign(CampaignChanges):
    name = fields.Text(_name, max_length=200)
    channel = fields.Coded(Channel)
    templates = Templates()
    audience = CampaignAudience()
    idempotencyKey = fields.Identifier(source="idempotency_key", **_OPTIONAL)


class CampaignPreview(fields.Body):
    userId = fields.Identifier(source="user_id", **_OPTIONAL)
    locale = fields.Text(values.locale, **_OPTIONAL)


class CampaignTest(fields.Body):
    userId = fields.Identifier(required=False)
    userIds = fields.Distinct(
        child=fields.Identifier(), max_length=previews.MAX_TESTERS, required=False
    )
    locale = fields.Text(values.locale, help_text="Instead of each person's own.", **_OPTIONAL)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        user_ids = [*attrs.get("userIds", ()), *filter(None, [attrs.get("userId")])]
        if not user_ids:
            raise ValidationError({"userIds": ["Name the users who are to get the test."]})
        return {"user_ids": list(dict.fromkeys(user_ids)), "locale": attrs.get("locale")}


class CampaignQuery(paging.PageQuery):
    state = fields.Choice(State.values, required=False)
