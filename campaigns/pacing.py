"""Keeps a campaign's fan-outs to its rate and its window, and sets the deadline that follows."""

from datetime import datetime, timedelta

from django.db.models import Exists, F, Max, OuterRef
from django.db.models.functions import Least, Now
from django.utils import timezone

from campaigns import estimates
from campaigns.models import EMPTY_WAVE, Campaign
from notifier.codes import ChunkState
from notifier.models import Chunk, Notification


def deadline(campaign: Campaign) -> datetime:
    """Its own, or else its type's lifetime after the time that its pace needs."""
    if campaign.expires_at:
        return campaign.expires_at
    last_wave = campaign.waves.exclude(EMPTY_WAVE).aggregate(at=Max("starts_at"))["at"]
    rate = min(filter(None, [campaign.rate, estimates.allowance(campaign)]), default=0)
    at_its_rate = campaign.expected_size / rate if rate else 0
    seconds = max(at_its_rate, campaign.window_seconds or 0) + campaign.type.ttl_seconds
    return max(timezone.now(), last_wave) + timedelta(seconds=seconds)


def move_deadline(campaign: Campaign) -> None:
    if campaign.notification_id:
        Notification.objects.filter(pk=campaign.notification_id).update(
            expires_at=deadline(campaign)
        )


def repace(campaign: Campaign, *, new_window: bool) -> None:
    """Applies a changed pace to what is left. A new window runs from the resume."""
    campaign.open_fanouts.update(rate=campaign.rate, paced_until=Least("paced_until", Now()))
    if new_window:
        campaign.open_fanouts.update(
            window_seconds=campaign.window_seconds, starts_at=campaign.paused_at or Now()
        )


def stretch_windows(campaign: Campaign, pause: timedelta) -> None:
    """Time spent paused is not made up for with a burst."""
    campaign.open_fanouts.update(window_seconds=F("window_seconds") + pause.total_seconds())


def share_rate(campaign: Campaign) -> None:
    """Waves that overlap keep to the campaign's rate together."""
    if campaign.rate and campaign.local_time:
        share = campaign.rate / max(1, len(busy_fanouts(campaign)))
        campaign.open_fanouts.exclude(rate=share).update(rate=share)


def busy_fanouts(campaign: Campaign) -> list[int]:
    """Those with people to send to now, and not only after their quiet hours."""
    due = Chunk.objects.filter(fanout=OuterRef("pk"), not_before__lte=Now())
    busy = campaign.open_fanouts.filter(Exists(due.exclude(state=ChunkState.DONE)))
    return list(busy.values_list("pk", flat=True))
