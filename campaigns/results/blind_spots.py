"""Warns, before a campaign starts, of what its results will be unable to show."""

from campaigns.models import Campaign
from campaigns.results import tables
from notifier.templating import template_versions


def result_warnings(campaign: Campaign) -> list[str]:
    found = []
    if campaign.holdout_percent and not campaign.goal:
        found.append("It has a holdout but no goal, so the holdout will show nothing.")
    if len(campaign.variant_list) > 1 and not (campaign.goal or campaign.track):
        found.append("It has no goal and is not tracked, so its variants cannot be compared.")
    if campaign.track and not tables.is_opened_in_app(campaign) and _lacks_html(campaign):
        found.append("Only links in HTML mail are tracked, so its plain text will count no clicks.")
    return found


def _lacks_html(campaign: Campaign) -> bool:
    return any(
        not (template.parts.get("html") or template.parts.get("markdown"))
        for template_version in campaign.template_versions
        for template in template_versions.on_channel(template_version.pk, campaign.channel).values()
    )
