"""The Message card of a campaign's page: what people will get, or what they got."""

from typing import Any

from django.utils.safestring import SafeString

from campaigns.checking import previews
from campaigns.models import Campaign
from campaigns.sending import past_wordings
from notifier.admin import display
from notifier.admin import previews as frames
from notifier.errors import Refusal
from notifier.models import Wording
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
    unsent = past_wordings.unsent(campaign, campaign.wordings)
    remarks = _remarks(campaign, unsent)
    shown["was_reworded_after_end"] = bool(campaign.ended_at and unsent)
    shown["previews"] = [
        vars(preview) | {"html": _frame(preview), "remark": remark}
        for wording, remark in remarks.items()
        for preview in previews.of_wording(campaign, wording, examples, locale)
    ]
    return shown


def _remarks(campaign: Campaign, unsent: list[Wording]) -> dict[Wording, str]:
    """Return the template versions to show, the newest first, each with its remark."""
    replaced = campaign.past_wordings.select_related("wording")[:_MOST_PAST]
    past = {each.wording: f"In use until {display.when(each.replaced_at)}" for each in replaced}
    present = {
        wording: "Nobody has had this" if wording in unsent else ""
        for wording in campaign.wordings
        if not (campaign.ended_at and past and wording in unsent)
    }
    return present | past


def _frame(preview: previews.Preview) -> SafeString:
    if preview.content is None:
        return frames.of_fault(str(preview.fault))
    return frames.of_content(preview.channel, preview.content)
