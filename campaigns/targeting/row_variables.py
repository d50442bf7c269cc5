"""Gives a campaign's templates the `row` variable from its list, in a send, a preview or a test."""

from collections.abc import Sequence
from typing import Any

from campaigns.lists import rows
from campaigns.models import Campaign
from notifier.templating import template_versions


def names(campaign: Campaign) -> list[str]:
    """Return the notification's `variable_names`.

    Without any, sending reads no rows and stores none.
    """
    if not (campaign.recipient_list and campaign.recipient_list.columns):
        return []
    templates = (
        template
        for template_version in campaign.template_versions
        for template in template_versions.on_channel(
            template_version.pk, campaign.channel, check_now=True
        ).values()
    )
    return [rows.VARIABLE] if any(rows.VARIABLE in t.names for t in templates) else []


def for_trial(campaign: Campaign, recipients: Sequence[int]) -> dict[int, tuple[Any, ...]]:
    """Return each person's variables in a preview or a test.

    One who is not on the list gets a sample row.
    """
    if not (campaign.recipient_list and names(campaign)):
        return dict.fromkeys(recipients, ())
    own = rows.load(campaign.recipient_list.pk, recipients)
    other = rows.stand_in(campaign.recipient_list) if set(recipients) - own.keys() else None
    return {recipient: (own.get(recipient, other),) for recipient in recipients}
