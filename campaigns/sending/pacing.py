"""Keeps a campaign's fan-outs to its rate and its window, and sets the deadline that follows."""

from datetime import datetime, timedelta

from django.db.models import Max
from django.utils import timezone

from campaigns.checking import estimates
from campaigns.models import EMPTY_WAVE, Campaign
from notifier.fanout import control


def deadline(campaign: Campaign) -> datetime:
    """Return the campaign's own deadline, or else its type's lifetime after its paced end."""
    if campaign.expires_at:
        return campaign.expires_at
    last_wave = campaign.waves.exclude(EMPTY_WAVE).aggregate(at=Max("starts_at"))["at"]
    return max(timezone.now(), last_wave) + lifetime(campaign)


def lifetime(campaign: Campaign) -> timedelta:
    rate = min(filter(None, [campaign.rate, estimates.account_rate(campaign)]), default=0)
    at_its_rate = campaign.expected_size / rate if rate else 0
    seconds = max(at_its_rate, campaign.window_seconds or 0) + campaign.type.ttl_seconds
    return timedelta(seconds=seconds)


def move_deadline(campaign: Campaign) -> None:
    if campaign.notification_id:
        control.set_deadline(campaign.notification_id, deadline(campaign))


def repace(campaign: Campaign, *, new_window: bool) -> None:
    """Apply a changed rate or window to the people who are left.

    A paused campaign's new window starts at the pause, which `stretch_windows` adds on resuming.
    """
    control.set_rate(campaign.send_id, campaign.rate)
    if new_window:
        began = campaign.paused_at or timezone.now()
        control.set_window(campaign.send_id, campaign.window_seconds, began)


def stretch_windows(campaign: Campaign, pause: timedelta) -> None:
    """Add a pause to the campaign's window, so that no burst makes up for the lost time."""
    control.extend_window(campaign.send_id, pause)


def share_rate(campaign: Campaign) -> None:
    """Divide the campaign's rate among the waves that overlap."""
    if campaign.rate and campaign.local_time:
        control.share_rate(campaign.send_id, campaign.rate)
