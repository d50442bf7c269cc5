"""Tells the template versions that went out from those that were only written."""

from collections.abc import Iterable

from campaigns.models import Action, Campaign, PastWording
from notifier.models import Wording

_SETS_IT_GOING = [Action.Kind.RESUMED, Action.Kind.APPROVED, Action.Kind.RETRIED]


def unsent(campaign: Campaign, wordings: Iterable[Wording]) -> list[Wording]:
    """Return the versions that were written since the campaign was last set going."""
    if not campaign.launched_at:
        return []
    action = campaign.actions.filter(kind__in=_SETS_IT_GOING).first()
    since = max(campaign.launched_at, action.at) if action else campaign.launched_at
    return [wording for wording in wordings if wording.created_at > since]


def keep(campaign: Campaign, before: list[Wording]) -> None:
    """Record the versions that a campaign had sent. Call it after an edit in mid send."""
    passed_over = {*campaign.wordings, *unsent(campaign, before)}
    PastWording.objects.bulk_create(
        PastWording(campaign=campaign, wording=wording)
        for wording in before
        if wording not in passed_over
    )
