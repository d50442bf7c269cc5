"""The Message card of a campaign's page: what people will get, or what they got."""

from typing import Any

from django.utils.safestring import SafeString

from campaigns.checking import previews
from campaigns.models import Campaign
from campaigns.sending import past_versions
from notifier.admin import display
from notifier.admin import previews as frames
from notifier.errors import Refusal
from notifier.models import TemplateVersion
from notifier.people.contacts import Contact

_MOST_PAST = 10


def card(campaign: Campaign, examples: list[list[Contact]], user_id: str) -> dict[str, Any]:
    """Build the card, previewed as the user with this id, or else as some examples."""
    shown: dict[str, Any] = {"as_user": user_id}
    locale = None
    if user_id:
        try:
            examples, locale = previews.as_example(campaign, user_id)
        except Refusal as refusal:
            shown["as_user_fault"] = refusal.detail
    unsent = past_versions.unsent(campaign, campaign.template_versions)
    remarks = _remarks(campaign, unsent)
    shown["was_reworded_after_end"] = bool(campaign.ended_at and unsent)
    shown["previews"] = [
        vars(preview) | {"html": _frame(preview), "remark": remark}
        for template_version, remark in remarks.items()
        for preview in previews.of_template_version(campaign, template_version, examples, locale)
    ]
    return shown


def _remarks(campaign: Campaign, unsent: list[TemplateVersion]) -> dict[TemplateVersion, str]:
    """Return the template versions to show, the newest first, each with its remark."""
    replaced = campaign.past_template_versions.select_related("template_version")[:_MOST_PAST]
    past = {
        each.template_version: f"In use until {display.when(each.replaced_at)}" for each in replaced
    }
    present = {
        template_version: "Nobody has had this" if template_version in unsent else ""
        for template_version in campaign.template_versions
        if not (campaign.ended_at and past and template_version in unsent)
    }
    return present | past


def _frame(preview: previews.Preview) -> SafeString:
    if preview.content is None:
        return frames.of_fault(str(preview.fault))
    return frames.of_content(preview.channel, preview.content)
