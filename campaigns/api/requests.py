"""The requests of the campaign routes."""

from datetime import date, datetime, timedelta
from typing import Any

from django.utils import timezone
from rest_framework.exceptions import ValidationError

from campaigns.api.audiences import CampaignAudience
from campaigns.checking import previews
from campaigns.managing import editing
from campaigns.managing.variants import (
    HIGHEST_WEIGHT,
    LONGEST_NAME,
    LOWEST_WEIGHT,
    MOST_HELD_OUT_PERCENT,
    Draft,
)
from campaigns.models import Goal, State
from campaigns.targeting import local_times, repeats, times
from notifier.api import paging
from notifier.api.templates import Templates
from notifier.codes import Channel
from notifier.deliveries.groups import MAX_VARIANTS
from notifier.validation import fields, values

_OPTIONAL: dict[str, Any] = {"required": False, "allow_null": True}


def _name(text: str) -> str:
    if not text.strip():
        raise ValueError("Must not be blank.")
    return text.strip()


class CampaignVariant(fields.Body):
    name = fields.Text(_name, max_length=LONGEST_NAME)
    weight = fields.Number(
        min_value=LOWEST_WEIGHT,
        max_value=HIGHEST_WEIGHT,
        default=1,
        help_text="Its share of the people is its share of the weights.",
    )
    templates = Templates()

    def validate(self, attrs: dict[str, Any]) -> Draft:
        return Draft(**attrs)


class CampaignGoal(fields.Body):
    event = fields.Text(values.identifier, help_text="A `name` of `POST /users/{id}/events`.")
    withinSeconds = fields.Whole(
        source="seconds",
        min_value=1,
        max_value=editing.LONGEST_GOAL_SECONDS,
        help_text="From each person's own send.",
    )

    def validate(self, attrs: dict[str, Any]) -> Goal:
        return Goal(**attrs)


def _day_or_moment(text: str) -> str:
    if not ((times.is_day(text) or times.has_offset(text)) and text < "9000"):
        raise ValueError("Must be a date, such as 2027-03-14, or a time with its offset.")
    return text


class CampaignRepeat(fields.Body):
    at = fields.Clock()
    days = fields.Distinct(
        child=fields.Choice(list(repeats.DAYS)),
        allow_empty=False,
        help_text="Every day if unset.",
        **_OPTIONAL,
    )
    local = fields.Flag(default=False, help_text="In each person's zone, and not in the site's.")
    until = fields.Text(_day_or_moment, help_text="The last day that may have a run.", **_OPTIONAL)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        at, until, last_day = attrs["at"], attrs.get("until"), None
        if until and times.is_day(until):
            last_day = date.fromisoformat(until)
        elif until:
            end = timezone.localtime(datetime.fromisoformat(until.upper()))
            last_day = end.date() - timedelta(0 if at <= end.time() else 1)
        return repeats.clean(at, attrs.get("days") or (), attrs["local"], last_day)


class CampaignChanges(fields.Body):
    """`null` clears a setting."""

    name = fields.Text(_name, max_length=200, required=False)
    channel = fields.Coded(Channel, required=False)
    templates = Templates(required=False)
    variants = fields.List(
        child=CampaignVariant(),
        max_length=MAX_VARIANTS,
        help_text="In place of `templates`.",
        **_OPTIONAL,
    )
    holdoutPercent = fields.Number(
        min_value=0,
        max_value=MOST_HELD_OUT_PERCENT,
        source="holdout_percent",
        help_text="So many of those who would be sent to get nothing, for comparison.",
        **_OPTIONAL,
    )
    audience = CampaignAudience(required=False)
    type = fields.Text(
        max_length=100, required=False, help_text="A bulk type; `marketing` if unset."
    )
    sendAt = fields.Moment(source="send_at", **_OPTIONAL)
    localTime = fields.Text(local_times.parse, source="local_time", **_OPTIONAL)
    repeat = CampaignRepeat(help_text="Makes it a series, whose runs send.", **_OPTIONAL)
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
    track = fields.Flag(required=False, help_text="Count clicks in mail, and opens of pushes.")
    goal = CampaignGoal(**_OPTIONAL)


class NewCampaign(CampaignChanges):
    name = fields.Text(_name, max_length=200)
    channel = fields.Coded(Channel)
    audience = CampaignAudience()
    idempotencyKey = fields.Identifier(source="idempotency_key", **_OPTIONAL)


class CampaignResume(fields.Body):
    variant = fields.Text(help_text="After a first wave, the rest get this one.", **_OPTIONAL)


class CampaignPreview(fields.Body):
    userId = fields.Identifier(source="user_id", **_OPTIONAL)
    locale = fields.Text(values.locale, **_OPTIONAL)


class CampaignTest(fields.Body):
    userId = fields.Identifier(required=False)
    userIds = fields.Distinct(
        child=fields.Identifier(), max_length=previews.MAX_TESTERS, required=False
    )
    locale = fields.Text(values.locale, help_text="Instead of each person's own.", **_OPTIONAL)
    variant = fields.Text(help_text="Only this one, instead of each.", **_OPTIONAL)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        user_ids = [*attrs.get("userIds", ()), *filter(None, [attrs.get("userId")])]
        if not user_ids:
            raise ValidationError({"userIds": ["Name the users who are to get the test."]})
        options = {name: attrs.get(name) for name in ("locale", "variant")}
        return {"user_ids": list(dict.fromkeys(user_ids)), **options}


class CampaignQuery(paging.PageQuery):
    state = fields.Choice(State.values, required=False)
