"""Counts a local-time campaign's people by time zone, and plans its waves from the count.

Zones that reach the local time at the same instant share a wave. A wave without people is counted
again when it is due, or when no other is left to send, and is deleted if it is still empty.
"""

from collections import Counter, defaultdict
from datetime import datetime

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from campaigns.models import EMPTY_WAVE, UNDER_WAY, Campaign, Wave
from campaigns.sending import pacing
from campaigns.targeting import local_times
from campaigns.targeting.selection import Selection
from notifier.runtime import waking
from notifier.runtime.pools import HOUSEKEEPING
from notifier.sql import Statements

SQL = Statements(__file__)


def is_needed(campaign: Campaign) -> bool:
    if not campaign.local_time:
        return False
    return not campaign.waves.exists() or _empty_waves_to_recheck(campaign, timezone.now()).exists()


def schedule(campaign: Campaign) -> None:
    waking.publish("campaigns.count_zones", campaign.pk, queue=HOUSEKEEPING)


@transaction.atomic
def count_zones(campaign_id: int) -> None:
    """Count the audience by zone and update the waves.

    A sample would miss the zones that few people use.
    """
    if not SQL.column("try_lock", campaign=campaign_id)[0]:
        return
    under_way = Campaign.objects.filter(pk=campaign_id, state__in=UNDER_WAY)
    campaign = under_way.first()
    if campaign is None or not is_needed(campaign):
        return
    selection, began = Selection.for_campaign(campaign), timezone.now()
    by_zone = selection.count_by_zone()
    # Locked only now, so that a pause or a cancel never waits for the count.
    campaign = under_way.select_for_update(no_key=True).first()
    if campaign and is_needed(campaign) and Selection.for_campaign(campaign) == selection:
        update_waves(campaign, by_zone, began)


def update_waves(campaign: Campaign, by_zone: dict[str, int], counted_at: datetime) -> None:
    """Update a campaign's waves from a count of its people by zone. The campaign must be locked."""
    people = Counter[str]()
    for zone, count in by_zone.items():
        people[zone or settings.TIME_ZONE] += count
    if not campaign.waves.exists():
        _create_waves(campaign, people, counted_at)
    waiting = list(campaign.waves.filter(fanout=None, last_pass=False))
    for wave in waiting:
        wave.peopled_zones = [
            zone for zone, _ in people.most_common() if zone in (wave.zones or ())
        ]
        wave.expected_size = sum(people[zone] for zone in wave.peopled_zones)
    Wave.objects.bulk_update(waiting, ["peopled_zones", "expected_size"])
    if latest := max((wave.starts_at for wave in waiting if wave.peopled_zones), default=None):
        sooner = campaign.waves.filter(last_pass=True, starts_at__lt=latest)
        if sooner.update(starts_at=latest):
            pacing.move_deadline(campaign)
    _empty_waves_to_recheck(campaign, counted_at).delete()


def _create_waves(campaign: Campaign, people: Counter[str], now: datetime) -> None:
    # Wherever the time has passed, it goes at once.
    due = {
        zone: max(now, local_times.instant(campaign.local_time or "", zone))
        for zone in sorted({settings.TIME_ZONE, *local_times.zones(), *people})
    }
    zones = defaultdict(list)
    for zone, at in due.items():
        zones[at].append(zone)
    waves = [
        Wave(campaign=campaign, starts_at=at, zones=names, expected_size=0)
        for at, names in zones.items()
    ]
    latest = max(due[zone] for zone in people or [settings.TIME_ZONE])
    last_pass = Wave(campaign=campaign, starts_at=latest, last_pass=True, expected_size=0)
    Wave.objects.bulk_create([*waves, last_pass])


def _empty_waves_to_recheck(campaign: Campaign, now: datetime) -> QuerySet[Wave]:
    """Return the empty waves that must either get people now or be deleted."""
    empty = campaign.waves.filter(EMPTY_WAVE)
    upcoming = campaign.waves.filter(~EMPTY_WAVE, fanout=None).first()
    is_last = upcoming is not None and upcoming.last_pass and upcoming.starts_at <= now
    if is_last and not campaign.open_fanouts.exists():
        return empty
    return empty.filter(starts_at__lte=now)
