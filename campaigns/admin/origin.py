"""Names campaigns on a person's page, and tells support why one has not come yet."""

from collections.abc import Collection, Mapping
from typing import Any

from django.conf import settings
from django.db.models import BooleanField, ExpressionWrapper, F, Q

from campaigns.admin import series
from campaigns.models import Campaign, State
from campaigns.targeting import audiences
from campaigns.targeting.selection import Selection
from notifier.admin import display, origins
from notifier.models import Recipient


@origins.register
class Campaigns(origins.Origin):
    key = "campaignId"
    sends_once = True

    def find(self, ids: Collection[str]) -> Mapping[str, Campaign]:
        return {campaign.public_id: campaign for campaign in Campaign.with_public_ids(ids)}

    def search(self, words: str, limit: int) -> Mapping[str, Campaign]:
        found = Campaign.objects.filter(name__icontains=words).order_by(
            ExpressionWrapper(Q(state=State.DRAFT), BooleanField()),
            F("ended_at").desc(nulls_first=True),
            "-id",
        )
        return {campaign.public_id: campaign for campaign in found[:limit]}

    def why_not_started(self, subject: Any, recipient: Recipient) -> str | None:
        campaign: Campaign = subject
        if campaign.state == State.DRAFT:
            return "It is still a draft."
        if campaign.repeat:
            return _about_series(campaign, recipient)
        if campaign.launched_at and not campaign.notification_id:
            return "It is older than the history that is kept."
        if campaign.ended_at and not campaign.launched_at:
            return (
                f"It was {campaign.state} on {display.when(campaign.ended_at)}, with nothing sent."
            )
        zone = recipient.timezone or settings.TIME_ZONE
        # The last pass comes last, and is theirs once their own wave has ended without them.
        waves = campaign.waves.filter(Q(fanout=None) | Q(fanout__closed_at=None))
        wave = next((w for w in waves if w.zones is None or zone in w.zones), None)
        if campaign.launched_at and (wave is None or wave.fanout_id):
            return None
        if reason := audiences.why_not_selected(Selection.for_campaign(campaign), recipient):
            return origins.AsOfNow(reason)
        if campaign.ended_at:
            return f"It ended on {display.when(campaign.ended_at)}, before their turn came."
        due = f"It is due for them on {display.when(wave.starts_at)}" if wave else "It is scheduled"
        if wave and wave.last_pass:
            due = "Their zone's wave has gone by, so it is due for them after the last wave"
        if campaign.state == State.PAUSED:
            return f"{due}, but is paused. {campaign.pause_detail}"
        return f"{due}."


def _about_series(campaign: Campaign, recipient: Recipient) -> str:
    lead = "It repeats, and each run is a campaign with its date in its name."
    if not (next_run := series.next_run(campaign)):
        return f"{lead} {'It is paused' if campaign.state == State.PAUSED else 'No run is left'}."
    reason = audiences.why_not_selected(Selection.for_campaign(campaign), recipient)
    return origins.AsOfNow(f"{lead} Next: {next_run}. {reason or 'They are in its audience.'}")
