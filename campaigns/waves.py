"""Cuts a campaign into waves, and gives each its fan-out when it is due."""

from bisect import bisect_left
from collections import Counter
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, F, Max, OuterRef
from django.db.models.functions import Least, Now
from django.utils import timezone

from campaigns import audiences, estimates, local_times
from campaigns.models import UNDER_WAY, Campaign, Reading, State, Wave
from campaigns.selection import Sample, Selection
from notifier import waking
from notifier.codes import Channel, ChunkState
from notifier.fanout import lifecycle as fanouts
from notifier.models import Chunk, Fanout, Notification
from notifier.pools import HOUSEKEEPING
from notifier.sql import Statements

SQL = Statements("campaigns", "campaigns")


def plan(campaign: Campaign, sample: Sample) -> None:
    """Replaces the waves of a campaign that has sent nothing yet."""
    campaign.waves.all().delete()
    campaign.expected_size = estimates.size(sample)
    campaign.save(update_fields=["expected_size"])
    if not campaign.local_time:
        starts_at = max(timezone.now(), campaign.send_at or timezone.now())
        campaign.waves.create(starts_at=starts_at, expected_size=campaign.expected_size)
    elif sample.exact:
        _plan_by_zone(campaign, Selection.of(campaign).count_by_zone())
    else:
        ask_for_survey(campaign)


def ask_for_survey(campaign: Campaign) -> None:
    waking.publish("campaigns.survey", campaign.pk, queue=HOUSEKEEPING)


@transaction.atomic
def survey(campaign_id: int) -> None:
    """Plans the waves of a large audience. A sample would miss the zones that few people use."""
    if not SQL.column("try_lock_survey", campaign=campaign_id)[0]:
        return
    unplanned = Campaign.objects.filter(
        ~Exists(Wave.objects.filter(campaign=campaign_id)), pk=campaign_id, state__in=UNDER_WAY
    )
    if not (campaign := unplanned.first()):
        return
    selection = Selection.of(campaign)
    people = selection.count_by_zone()
    # Locked only now, so that a pause or a cancel never waits for the count.
    Campaign.objects.select_for_update(no_key=True).filter(pk=campaign_id).exists()
    if (campaign := unplanned.first()) and Selection.of(campaign) == selection:
        _plan_by_zone(campaign, people)


def _plan_by_zone(campaign: Campaign, by_zone: dict[str, int]) -> None:
    people, now = Counter[str](), timezone.now()
    for zone, count in by_zone.items():
        people[zone or settings.TIME_ZONE] += count
    # Wherever the time has passed, it goes at once.
    due = {
        zone: max(now, local_times.instant(campaign.local_time or "", zone))
        for zone in {*local_times.zones(), *people}
    }
    instants = sorted({due[zone] for zone in people} or {due[settings.TIME_ZONE]})
    waves = [Wave(campaign=campaign, starts_at=at, zones=[], expected_size=0) for at in instants]
    # A zone that nobody is in yet joins the next wave, for whoever moves there meanwhile.
    for zone in sorted(due, key=lambda zone: (-people[zone], zone)):
        if (position := bisect_left(instants, due[zone])) < len(waves):
            wave = waves[position]
            wave.zones = [*(wave.zones or ()), zone]
            wave.peopled_zones += [zone] if people[zone] else []
            wave.expected_size += people[zone]
    last_pass = Wave(campaign=campaign, starts_at=instants[-1], last_pass=True, expected_size=0)
    Wave.objects.bulk_create([*waves, last_pass])


def launch_due(campaign: Campaign) -> None:
    """The campaign must be locked, and is left for the caller to save."""
    for wave in campaign.waves.filter(fanout=None, starts_at__lte=timezone.now()):
        # One at a time until approval, so that they can share the first wave's budget.
        takes_its_turn = wave.last_pass or campaign.awaits_approval
        if takes_its_turn and campaign.fanouts.filter(closed_at=None).exists():
            return
        wave.fanout = fanouts.start(
            campaign.notification or _launch(campaign),
            audiences.NAME,
            audiences.parameters(campaign, wave),
            window_seconds=None if wave.last_pass else campaign.window_seconds,
            rate=campaign.rate,
            budget=_budget_left(campaign),
        )
        wave.save(update_fields=["fanout"])


def _launch(campaign: Campaign) -> Notification:
    now = timezone.now()
    campaign.state, campaign.launched_at = State.RUNNING, now
    campaign.notification = notification = fanouts.create_notification(
        campaign.type,
        Channel(campaign.channel),
        expires_at=deadline(campaign),
        origin={"campaignId": campaign.public_id},
        wording=campaign.wording,
    )
    Reading.objects.create(campaign=campaign, at=now, sent=0, pending=campaign.expected_size)
    return notification


def _budget_left(campaign: Campaign) -> int | None:
    if not campaign.awaits_approval:
        return None
    previous = campaign.fanouts.order_by("pk").last()
    return previous.budget if previous else campaign.first_wave


def deadline(campaign: Campaign) -> datetime:
    """Its own, or else its type's lifetime after the time that its pace needs."""
    if campaign.expires_at:
        return campaign.expires_at
    last_start = max(timezone.now(), campaign.waves.aggregate(at=Max("starts_at"))["at"])
    rate = min(filter(None, [campaign.rate, estimates.allowance(campaign)]), default=0)
    at_its_rate = campaign.expected_size / rate if rate else 0
    seconds = max(at_its_rate, campaign.window_seconds or 0) + campaign.type.ttl_seconds
    return last_start + timedelta(seconds=seconds)


def repace(campaign: Campaign, *, new_window: bool) -> None:
    """Applies a changed pace to what is left. A new window runs from the resume."""
    unfinished = campaign.fanouts.filter(closed_at=None)
    unfinished.update(rate=campaign.rate, paced_until=Least("paced_until", Now()))
    if new_window:
        unfinished.update(
            window_seconds=campaign.window_seconds, starts_at=campaign.paused_at or Now()
        )


def stretch_windows(campaign: Campaign, pause: timedelta) -> None:
    """Time spent paused is not made up for with a burst."""
    unfinished = campaign.fanouts.filter(closed_at=None)
    unfinished.update(window_seconds=F("window_seconds") + pause.total_seconds())


def share_rate(campaign: Campaign) -> None:
    """Waves that overlap keep to the campaign's rate together."""
    if not (campaign.rate and campaign.local_time):
        return
    due = Chunk.objects.filter(fanout=OuterRef("pk"), not_before__lte=Now())
    unfinished = Fanout.objects.filter(notification=campaign.notification_id or 0, closed_at=None)
    busy = unfinished.filter(Exists(due.exclude(state=ChunkState.DONE))).count()
    share = campaign.rate / max(1, busy)
    unfinished.exclude(rate=share).update(rate=share)
