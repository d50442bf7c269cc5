"""What callers get back."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from campaigns import editing, progress
from campaigns.models import Campaign, PauseReason, Source, State
from campaigns.previews import Preview
from notifier import wordings
from notifier.api.counts import Counts
from notifier.api.templates import Templates
from notifier.codes import Channel
from notifier.documents import moment

_MOST_ACTIONS = 100
_PARTS = {
    Channel.PUSH: ("title", "body", "data"),
    Channel.EMAIL: ("subject", "text", "html"),
    Channel.SMS: ("body",),
}


@extend_schema_field({"type": "object", "additionalProperties": {"type": "integer"}})
class _ByReason(serializers.DictField):
    pass


class CampaignSummary(serializers.Serializer):
    campaignId = serializers.CharField()
    name = serializers.CharField()
    type = serializers.CharField()
    channel = serializers.CharField()
    state = serializers.ChoiceField(State.values)
    pauseReason = serializers.ChoiceField(PauseReason.values, allow_null=True)
    pauseDetail = serializers.CharField(allow_null=True)
    counts = Counts()
    reasons = _ByReason(help_text="The skipped and the failed.")
    createdAt = serializers.DateTimeField()
    launchedAt = serializers.DateTimeField(allow_null=True)
    endedAt = serializers.DateTimeField(allow_null=True)


class CampaignWave(serializers.Serializer):
    startsAt = serializers.DateTimeField()
    zones = serializers.ListField(child=serializers.CharField())
    lastPass = serializers.BooleanField()
    state = serializers.CharField()
    audience = serializers.IntegerField()
    sent = serializers.IntegerField()


class CampaignAction(serializers.Serializer):
    action = serializers.CharField()
    by = serializers.CharField()
    at = serializers.DateTimeField()
    detail = serializers.CharField(allow_null=True)


class CampaignDocument(CampaignSummary):
    templates = Templates()
    audience = serializers.DictField(help_text="As given, with `userCount` in place of `userIds`.")
    sendAt = serializers.DateTimeField(allow_null=True)
    localTime = serializers.CharField(allow_null=True)
    windowSeconds = serializers.IntegerField(allow_null=True)
    rate = serializers.FloatField(allow_null=True)
    firstWave = serializers.IntegerField(allow_null=True)
    expiresAt = serializers.DateTimeField(allow_null=True)
    maxFailurePercent = serializers.IntegerField()
    typePaused = serializers.BooleanField()
    waves = CampaignWave(many=True)
    actions = CampaignAction(many=True)
    unknownUserIds = serializers.ListField(
        child=serializers.CharField(), required=False, help_text="Given just now, and left out."
    )


class CampaignEstimate(serializers.Serializer):
    audience = serializers.IntegerField(source="reach.audience")
    reachable = serializers.IntegerField(source="reach.reachable")
    unreachable = _ByReason(source="reach.unreachable")
    exact = serializers.BooleanField(source="reach.exact", help_text="False if from a sample.")
    messages = serializers.IntegerField()
    segments = serializers.IntegerField(allow_null=True)
    seconds = serializers.FloatField(allow_null=True)
    finishesAt = serializers.DateTimeField(source="finishes_at", allow_null=True)


class RenderedPreview(serializers.Serializer):
    locale = serializers.CharField()
    userId = serializers.CharField(allow_null=True)
    content = serializers.DictField(allow_null=True, help_text="The channel's parts, rendered.")
    segments = serializers.IntegerField(allow_null=True)
    error = serializers.CharField(allow_null=True)


class CampaignPreviews(serializers.Serializer):
    previews = RenderedPreview(many=True)
    estimate = CampaignEstimate()


class CampaignTestSent(serializers.Serializer):
    notificationIds = serializers.ListField(child=serializers.CharField())


def summary(campaign: Campaign, *, in_list: bool = False) -> dict[str, Any]:
    people = (in_list and progress.settled(campaign)) or progress.counts(campaign)
    return {
        "campaignId": campaign.public_id,
        "name": campaign.name,
        "type": campaign.type.key,
        "channel": Channel(campaign.channel).code,
        "state": campaign.state,
        "pauseReason": campaign.pause_reason or None,
        "pauseDetail": campaign.pause_detail or None,
        "counts": Counts(people).data,
        "reasons": people.reasons,
        "createdAt": moment(campaign.created_at),
        "launchedAt": moment(campaign.launched_at),
        "endedAt": moment(campaign.ended_at),
    }


def full(campaign: Campaign) -> dict[str, Any]:
    return summary(campaign) | {
        "templates": wordings.as_templates(campaign.wording),
        "audience": _audience(campaign),
        "sendAt": moment(campaign.send_at),
        "localTime": campaign.local_time,
        "windowSeconds": campaign.window_seconds,
        "rate": campaign.rate,
        "firstWave": campaign.first_wave,
        "expiresAt": moment(campaign.expires_at),
        "maxFailurePercent": campaign.max_failure_percent,
        "typePaused": campaign.type.paused,
        "waves": [
            {
                "startsAt": moment(wave.starts_at),
                "zones": wave.peopled_zones,
                "lastPass": wave.last_pass,
                "state": state,
                "audience": audience,
                "sent": sent,
            }
            for wave, state, audience, sent in progress.of_waves(campaign)
        ],
        "actions": [
            {"action": a.kind, "by": a.author, "at": moment(a.at), "detail": a.detail or None}
            for a in campaign.actions.all()[:_MOST_ACTIONS]
        ],
    }


def _audience(campaign: Campaign) -> dict[str, Any]:
    audience = editing.audience_of(campaign)
    by_source: dict[str, dict[str, Any]] = {
        Source.ALL: {"all": True},
        Source.USER_IDS: {"userCount": campaign.members.count()},
        Source.LIST: {"listId": audience.list_key},
        Source.FILTER: {"filter": audience.conditions},
    }
    return by_source[audience.source] | {"excludeListIds": audience.excluded_keys}


def preview(campaign: Campaign, shown: Preview) -> dict[str, Any]:
    parts = _PARTS[Channel(campaign.channel)]
    return {
        "locale": shown.locale,
        "userId": shown.user_id,
        "content": shown.content and {part: getattr(shown.content, part) for part in parts},
        "segments": shown.segments,
        "error": str(shown.fault) if shown.fault else None,
    }
