"""The latest campaigns, on the front page."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from campaigns.admin import page_context
from campaigns.models import UNDER_WAY, Campaign
from campaigns.sending import progress
from notifier.admin import display, front_page

_ON_FRONT_PAGE = 10
_BUTTONS = ("pause", "resume", "approve", "approve_sending")


@front_page.panel(
    "Campaigns",
    "admin/campaigns/panel.html",
    permission="campaigns.view_campaign",
    order=70,
    wide=True,
)
def latest_campaigns(request: HttpRequest) -> dict[str, Any]:
    newest = Campaign.objects.select_related("type").order_by("-pk")
    campaigns = list(newest.filter(state__in=UNDER_WAY)[: 5 * _ON_FRONT_PAGE])
    campaigns += newest.exclude(state__in=UNDER_WAY)[: max(0, _ON_FRONT_PAGE - len(campaigns))]
    counts = progress.at_a_glance(campaigns)
    pages: Any = admin.site.get_model_admin(Campaign)
    rows = [
        {
            "link": display.link(campaign),
            "badge": page_context.state_badge(campaign),
            "channel": campaign.get_channel_display(),
            "sent": page_context.sent_so_far(campaign, counts[campaign.pk]),
            "buttons": pages.render_buttons(request, campaign, *_BUTTONS),
        }
        for campaign in campaigns
    ]
    return {"campaigns": rows, "can_add": pages.has_add_permission(request)}
