"""Decides when a campaign needs a second member of staff, by NOTIFIER_APPROVAL_ABOVE."""

from django.conf import settings

from campaigns.checking import estimates
from campaigns.models import Campaign, PauseReason
from campaigns.sending import progress
from campaigns.targeting.selection import Sample
from notifier.errors import Conflict, Forbidden

# Audiences move by themselves, and a few sign-ups should not call for another approval.
_GROWTH_PERCENT = 10


def is_on() -> bool:
    return settings.NOTIFIER_APPROVAL_ABOVE is not None


def why_needed(campaign: Campaign, sample: Sample) -> str | None:
    """Return a sentence if a campaign must wait for a second person, given its audience now."""
    return why_needed_for(campaign, _headcount(campaign, sample)) if is_on() else None


def why_needed_for(campaign: Campaign, people: int | None) -> str | None:
    """Return the same for a number of people, which is None if it is unknown."""
    limit, approved = settings.NOTIFIER_APPROVAL_ABOVE, campaign.approved_size
    if limit is None or (people is not None and people <= limit):
        return None
    if approved is None:
        cause = "Its size is unknown" if people is None else f"It goes to over {limit:,} people"
    elif people is not None and people > approved:
        cause = f"Its audience has grown past the {approved:,} people that were approved"
    else:
        return None
    return f"{cause}, so a second member of staff must approve it."


def request(campaign: Campaign, author: str) -> None:
    """Withdraw any approval, and bar this author from giving the next.

    A caller of the API does not take the place of a member of staff, who could else approve their
    own work.
    """
    campaign.approved_size = None
    if _is_staff(author) or not _is_staff(campaign.requested_by):
        campaign.requested_by = author


def _is_staff(author: str) -> bool:
    # Callers are named as in "API: shop", and a username holds no space.
    return bool(author) and " " not in author


def check_awaited(campaign: Campaign) -> None:
    if campaign.pause_reason != PauseReason.APPROVAL:
        raise Conflict("wrong_state", f"Nothing awaits approval: the campaign is {campaign.state}.")


def grant(campaign: Campaign, sample: Sample, author: str) -> int:
    """Approve a campaign, and return how many people that covers."""
    if author == campaign.requested_by:
        raise Forbidden("own_campaign", "You started or changed it, so someone else must approve.")
    people = _headcount(campaign, sample) or 0
    if not sample.tells_size:
        people = max(people, sample.likely_bound)
    campaign.approved_size = people + people * _GROWTH_PERCENT // 100
    return campaign.approved_size


def _headcount(campaign: Campaign, sample: Sample) -> int | None:
    planned = progress.counts(campaign).audience if campaign.launched_at else 0
    return max(planned, estimates.size(sample)) if sample.tells_size else planned or None
