"""The responses of the campaign routes."""

from datetime import datetime
from typing import Any

from django.utils import timezone
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from campaigns.api.requests import CampaignGoal
from campaigns.managing import editing
from campaigns.models import Campaign, PauseReason, Source, State
from campaigns.results import tables
from campaigns.results.tables import Engagement
from campaigns.sending import progress
from campaigns.targeting import repeats
from notifier.api.counts import Counts
from notifier.api.templates import Templates
from notifier.codes import Channel
from notifier.validation import fields

_MOST_ACTIONS = 100
_MOST_RUNS = 30


class ResultEstimate(fields.Document):
    """A share from 0 to 1, or a difference between two, with its 95% interval."""

    value = fields.Number()
    low = fields.Number()
    high = fields.Number()


class ResultRates(fields.Document):
    """Shares of `people`. Null for what is not counted, and while there is nobody."""

    opened = ResultEstimate(allow_null=True)
    clicked = ResultEstimate(allow_null=True)
    converted = ResultEstimate(allow_null=True)


class HoldoutResult(fields.Document):
    people = fields.Whole()
    converted = fields.Whole()
    rates = ResultRates()


class VariantResult(fields.Document):
    name = fields.Text(allow_null=True, help_text="Null in a campaign without variants.")
    people = fields.Whole(help_text="Those whom it was tried for, even if a provider refused it.")
    sent = fields.Whole()
    opened = fields.Whole()
    clicked = fields.Whole()
    converted = fields.Whole()
    rates = ResultRates()
    lift = ResultEstimate(allow_null=True, help_text="Its rate of conversion less the holdout's.")


class ResultTable(fields.Document):
    variants = VariantResult(many=True)
    holdout = HoldoutResult()


class CampaignResults(ResultTable):
    firstWave = ResultTable(
        source="first_wave",
        allow_null=True,
        help_text="Once a variant has been chosen for the rest, compare the variants here.",
    )
    rest = ResultTable(allow_null=True, help_text="Those whose turn came after that choice.")
    measure = fields.Choice(
        list(Engagement._fields), allow_null=True, help_text="What the variants are compared by."
    )
    winner = fields.Text(allow_null=True)
    summary = fields.Text(allow_null=True, help_text="What can be said so far, in plain words.")


@extend_schema_field({"type": "object", "additionalProperties": {"type": "integer"}})
class _ByReason(serializers.DictField):
    pass


class StoredRepeat(fields.Document):
    at = fields.Text()
    days = serializers.ListField(child=fields.Text())
    local = fields.Flag()
    until = fields.Text(allow_null=True)


class CampaignSummary(fields.Document):
    campaignId = fields.Text(source="public_id")
    seriesId = fields.Text(source="series_id", allow_null=True, help_text="Set on a run.")
    repeat = StoredRepeat(allow_null=True)
    name = fields.Text()
    type = fields.Text(source="type.key")
    channel = fields.Coded(Channel)
    state = fields.Choice(State.values)
    pauseReason = fields.Choice(PauseReason.values, source="pause_reason", allow_null=True)
    pauseDetail = fields.Text(source="pause_detail", allow_null=True)
    counts = Counts()
    reasons = _ByReason(source="counts.reasons", help_text="The skipped and the failed.")
    createdAt = fields.Moment(source="created_at")
    launchedAt = fields.Moment(source="launched_at", allow_null=True)
    endedAt = fields.Moment(source="ended_at", allow_null=True)


class CampaignWave(fields.Document):
    startsAt = fields.Moment(source="wave.starts_at")
    zones = serializers.ListField(child=fields.Text(), source="wave.peopled_zones")
    lastPass = fields.Flag(source="wave.last_pass")
    state = fields.Text()
    audience = fields.Whole()
    sent = fields.Whole()


class CampaignAction(fields.Document):
    action = fields.Text(source="kind")
    by = fields.Text(source="author")
    at = fields.Moment()
    detail = fields.Text(allow_null=True)


class StoredVariant(fields.Document):
    name = fields.Text(source="template_version.variant")
    weight = fields.Number()
    templates = Templates()


class CampaignDocument(CampaignSummary):
    templates = Templates(help_text="With variants, the first one's.")
    variants = StoredVariant(many=True, source="variant_list")
    holdoutPercent = fields.Number(source="holdout_percent", allow_null=True)
    chosenVariant = fields.Text(source="chosen_variant", allow_null=True)
    results = CampaignResults(
        allow_null=True, help_text="Null without variants, a holdout, `track` or a goal."
    )
    audience = serializers.DictField(help_text="As given, with `userCount` in place of `userIds`.")
    sendAt = fields.Moment(source="send_at", allow_null=True)
    localTime = fields.Text(source="local_time", allow_null=True)
    nextRunAt = fields.Moment(
        source="next_run_at", allow_null=True, help_text="With `local`, in the first zone."
    )
    runs = CampaignSummary(
        many=True, source="latest_runs", help_text=f"The last {_MOST_RUNS}, newest first."
    )
    windowSeconds = fields.Whole(source="window_seconds", allow_null=True)
    rate = fields.Number(allow_null=True)
    firstWave = fields.Whole(source="first_wave", allow_null=True)
    expiresAt = fields.Moment(source="expires_at", allow_null=True)
    maxFailurePercent = fields.Whole(source="max_failure_percent")
    track = fields.Flag()
    goal = CampaignGoal(allow_null=True)
    typePaused = fields.Flag(source="type.paused")
    waves = CampaignWave(many=True)
    actions = CampaignAction(many=True)
    unknownUserIds = serializers.ListField(
        child=fields.Text(),
        source="unknown_user_ids",
        required=False,
        help_text="Given just now, and left out.",
    )


class CampaignEstimate(fields.Document):
    audience = serializers.IntegerField(source="reach.audience")
    reachable = serializers.IntegerField(source="reach.reachable")
    unreachable = _ByReason(source="reach.unreachable")
    exact = serializers.BooleanField(source="reach.exact", help_text="False if from a sample.")
    probablyUnder = serializers.IntegerField(
        source="reach.likely_bound",
        allow_null=True,
        help_text="Set if the sample found too few people, so that the other figures are unknown.",
    )
    messages = serializers.IntegerField()
    segments = serializers.IntegerField(allow_null=True)
    held = serializers.IntegerField(
        source="held.people", help_text="People in their quiet hours when it starts for them."
    )
    heldPastExpiry = serializers.IntegerField(
        source="held.expiring", help_text="Those of them who will get nothing."
    )
    seconds = serializers.FloatField(allow_null=True)
    finishesAt = serializers.DateTimeField(source="finishes_at", allow_null=True)


class RenderedPreview(fields.Document):
    locale = fields.Text()
    variant = fields.Text(allow_null=True)
    userId = fields.Text(source="user_id", allow_null=True)
    content = serializers.DictField(
        source="parts", allow_null=True, help_text="The channel's parts, rendered."
    )
    segments = fields.Whole(allow_null=True)
    error = fields.Text(source="fault", allow_null=True)


class CampaignPreviews(fields.Document):
    previews = RenderedPreview(many=True)
    estimate = CampaignEstimate()
    warnings = serializers.ListField(
        child=fields.Text(), help_text="Likely slips in its wording or setup."
    )


class CampaignTestSent(fields.Document):
    notificationIds = serializers.ListField(child=serializers.CharField())


def summary(campaign: Campaign, *, in_list: bool = False) -> dict[str, Any]:
    people = (in_list and progress.stored_totals(campaign)) or progress.counts(campaign)
    return CampaignSummary.serialize(campaign, counts=people)


def _latest_runs(series: Campaign) -> list[Any]:
    runs: list[Any] = list(series.runs.select_related("type").order_by("-run_day")[:_MOST_RUNS])
    for run in runs:
        run.counts = progress.stored_totals(run) or progress.counts(run)
    return runs


def _next_run_at(series: Campaign) -> datetime | None:
    day = series.next_run_day if series.state == State.SCHEDULED else None
    # The first zones' time may have passed when a local-time series starts.
    return max(repeats.for_series(series).first_instant(day), timezone.now()) if day else None


def full(campaign: Campaign, **more: Any) -> dict[str, Any]:
    return CampaignDocument.serialize(
        campaign,
        counts=progress.counts(campaign),
        results=tables.for_campaign(campaign),
        audience=_audience(campaign),
        waves=progress.of_waves(campaign),
        actions=campaign.actions.all()[:_MOST_ACTIONS],
        latest_runs=_latest_runs(campaign),
        next_run_at=_next_run_at(campaign),
        **more,
    )


def _audience(campaign: Campaign) -> dict[str, Any]:
    audience = editing.audience_of(campaign)
    by_source: dict[str, dict[str, Any]] = {
        Source.ALL: {"all": True},
        Source.USER_IDS: {"userCount": campaign.members.count()},
        Source.SEGMENT: {"segmentId": audience.segment_key},
        Source.LIST: {"listId": audience.list_key},
        Source.MATCH: {"matchId": audience.match_key},
        Source.FILTER: {},
    }
    optional = {"filter": audience.conditions, "excludeSegmentIds": audience.excluded_segments}
    given = {name: value for name, value in optional.items() if value}
    return by_source[audience.source] | given | {"excludeListIds": audience.excluded_keys}
