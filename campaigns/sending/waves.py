"""Cuts a campaign into waves, and gives each its fan-out when it is due."""

from django.utils import timezone

from campaigns.checking import estimates
from campaigns.models import EMPTY_WAVE, Campaign, Reading, State
from campaigns.sending import first_wave, pacing, splitting, zone_counts
from campaigns.targeting import audiences, row_variables
from campaigns.targeting.selection import Sample, Selection
from notifier.codes import Channel
from notifier.fanout import control
from notifier.models import Notification


def plan(campaign: Campaign, sample: Sample) -> None:
    """Replace the waves of a campaign that has sent nothing yet."""
    campaign.waves.all().delete()
    campaign.expected_size = estimates.size(sample)
    campaign.save(update_fields=["expected_size"])
    now = timezone.now()
    if not campaign.local_time:
        starts_at = max(now, campaign.send_at or now)
        campaign.waves.create(starts_at=starts_at, expected_size=campaign.expected_size)
    elif sample.exact:
        zone_counts.update_waves(campaign, Selection.for_campaign(campaign).count_by_zone(), now)
    else:
        zone_counts.schedule(campaign)


def is_one_due(campaign: Campaign) -> bool:
    """Return whether a wave is about to start, other than the last pass."""
    waiting = campaign.waves.filter(~EMPTY_WAVE, fanout=None, last_pass=False)
    return waiting.filter(starts_at__lte=timezone.now()).exists()


def launch_due(campaign: Campaign) -> None:
    """Start the fan-outs of the waves that are due.

    The campaign must be locked, and the caller saves it.
    """
    waiting = campaign.waves.filter(fanout=None)
    for wave in waiting.filter(~EMPTY_WAVE, starts_at__lte=timezone.now()):
        if wave.last_pass and (waiting.count() > 1 or campaign.open_fanouts.exists()):
            return
        wave.fanout = control.start(
            campaign.notification or _launch(campaign),
            audiences.NAME,
            audiences.parameters(campaign, wave),
            window_seconds=None if wave.last_pass else campaign.window_seconds,
            rate=campaign.rate,
            budget=first_wave.opening_budget(campaign),
        )
        wave.save(update_fields=["fanout"])


def _launch(campaign: Campaign) -> Notification:
    now = timezone.now()
    campaign.state, campaign.launched_at = State.RUNNING, now
    campaign.notification = notification = control.create_notification(
        campaign.type,
        Channel(campaign.channel),
        expires_at=pacing.deadline(campaign),
        origin={"campaignId": campaign.public_id},
        tracked=campaign.track,
        variable_names=row_variables.names(campaign),
        template_version=campaign.template_version,
    )
    splitting.announce(campaign)
    Reading.objects.create(campaign=campaign, at=now, sent=0, pending=campaign.expected_size)
    return notification
