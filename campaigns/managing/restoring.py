"""Pauses the campaigns that may have sent more than a restored database remembers."""

from datetime import datetime

from django.db.models import Exists, OuterRef, Q

from campaigns.managing import lifecycle
from campaigns.models import UNDER_WAY, Action, Campaign, PauseReason, State, Wave

_DETAIL = (
    "The database was restored from a backup. Whoever was sent this campaign after the backup "
    "will get it again if it goes on."
)
_OF_SERIES = (
    "The database was restored from a backup. Once it is resumed, it goes on with the next run "
    "that is due, and repeats none."
)


def pause_campaigns(now: datetime) -> str | None:
    """Pause every campaign that has begun, or whose start has come since the backup."""
    waves = Wave.objects.filter(campaign=OuterRef("pk"))
    # One whose zones were still being counted has no waves to tell its start by.
    begun = Q(launched_at__isnull=False) | Exists(waves.filter(starts_at__lte=now)) | ~Exists(waves)
    campaigns = Campaign.objects.filter(begun, state__in=UNDER_WAY).order_by("pk")
    names = []
    for campaign in campaigns.select_for_update(no_key=True):
        detail = _OF_SERIES if campaign.repeat else _DETAIL
        if campaign.repeat:
            # Its runs since the backup are forgotten, and must not be made again.
            campaign.skips_before = now
        if campaign.state != State.PAUSED:
            lifecycle.hold(campaign, PauseReason.RESTORED, detail, Action.AUTOMATIC)
            names.append(f"“{campaign.name}”")
        elif detail not in campaign.pause_detail:
            # It may have been resumed since. It keeps its reason, on which an approval depends.
            campaign.pause_detail += f" {detail}"
        campaign.save(update_fields=["pause_detail", "skips_before"])
    return f"Campaigns that were paused: {', '.join(names)}." if names else None
