"""Tells the sending path how to divide a campaign's people."""

from dataclasses import asdict

from campaigns.models import Campaign
from notifier.fanout import control
from notifier.notifications.splits import Split


def announce(campaign: Campaign) -> None:
    """Store the campaign's split on its notification.

    Without results to show it has none, which costs nothing.
    """
    if campaign.has_results:
        control.revise(campaign.send_id, split=asdict(split_for(campaign)))


def split_for(campaign: Campaign) -> Split:
    return Split(
        seed=campaign.pk,
        template_versions=[template_version.pk for template_version in campaign.template_versions],
        weights=[variant.weight for variant in campaign.variant_list] or [1],
        holdout_percent=campaign.holdout_percent or 0,
        rest_template_version=campaign.rest_template_version_id,
    )
