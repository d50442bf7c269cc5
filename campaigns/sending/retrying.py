"""Tries again for the people whom a campaign failed, a step at each tick."""

from django.utils import timezone

from campaigns.models import Campaign
from campaigns.sending import progress
from notifier.errors import Conflict
from notifier.fanout import retrying


def retryable_count(campaign: Campaign) -> int:
    """Return how many people a retry would go to."""
    return progress.counts(campaign).retryable


def check_deadline(campaign: Campaign) -> None:
    if not campaign.notification or campaign.notification.expires_at <= timezone.now():
        raise Conflict("expired", "Its deadline has passed, so nothing more can go out.")


def begin(campaign: Campaign) -> None:
    campaign.retry_after_chunk, campaign.retry_paced_until = retrying.RetryPlace()
    step(campaign)


def step(campaign: Campaign) -> None:
    """Take the next step of a retry.

    The campaign must be locked, and is left for the caller to save.
    """
    if campaign.notification and campaign.retry_after_chunk is not None:
        place = retrying.RetryPlace(campaign.retry_after_chunk, campaign.retry_paced_until)
        reached = retrying.retry_failed(campaign.notification, place, campaign.rate)
        campaign.retry_after_chunk, campaign.retry_paced_until = reached or (None, None)
