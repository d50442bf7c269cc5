"""Advances each campaign that is under way, once a second."""

import logging
from collections.abc import Callable, Iterable

from django.db import DatabaseError, transaction
from django.db.models import Exists, OuterRef, Q
from django.db.models.functions import Now
from django.utils import timezone

from campaigns.checking import estimates, guards
from campaigns.managing import approval, lifecycle, runs
from campaigns.models import UNDER_WAY, Action, Campaign, PauseReason, State, Wave
from campaigns.sending import first_wave, pacing, progress, retrying, waves, zone_counts

logger = logging.getLogger(__name__)


def advance_series() -> None:
    _advance_each(runs.due_series(), runs.advance)


def advance_campaigns() -> None:
    own_waves = Wave.objects.filter(campaign=OuterRef("pk"))
    due = Campaign.objects.filter(
        # A wave that has begun starts in the future if the clock has stepped back since.
        Exists(own_waves.filter(Q(starts_at__lte=Now()) | Q(fanout__isnull=False)))
        | ~Exists(own_waves)
        | Q(expires_at__lte=Now()),
        state__in=UNDER_WAY,
        repeat__isnull=True,
    )
    _advance_each(due.order_by("pk").values_list("pk", flat=True), _advance)


def _advance_each(ids: Iterable[int], advance: Callable[[int], None]) -> None:
    faults = []
    for campaign_id in ids:
        try:
            advance(campaign_id)
        except DatabaseError:
            raise
        except Exception as fault:
            # One campaign's fault must not leave the others unguarded.
            faults.append(fault)
    if faults:
        raise ExceptionGroup("Some campaigns could not be advanced", faults)


@transaction.atomic
def _advance(campaign_id: int) -> None:
    unlocked = Campaign.objects.select_for_update(no_key=True, skip_locked=True)
    campaign = unlocked.filter(pk=campaign_id, state__in=UNDER_WAY).first()
    if campaign is None:
        return
    notification = campaign.notification
    deadline = notification.expires_at if notification else campaign.expires_at
    expired = deadline is not None and deadline <= timezone.now()
    if not expired:
        if zone_counts.is_needed(campaign):
            zone_counts.schedule(campaign)
        if not campaign.waves.exists():
            return
        # Its audience may have grown since it was started.
        if approval.is_on() and campaign.state != State.PAUSED and waves.is_one_due(campaign):
            lifecycle.hold_for_approval(campaign, estimates.sample(campaign))
        if campaign.state != State.PAUSED:
            waves.launch_due(campaign)
            pacing.share_rate(campaign)
            first_wave.share_budget(campaign)
            retrying.step(campaign)
    more_to_come = (
        campaign.retry_after_chunk is not None or campaign.waves.filter(fanout=None).exists()
    )
    if (expired or not more_to_come) and not campaign.open_fanouts.exists():
        _finish(campaign)
    elif campaign.state == State.RUNNING:
        _watch(campaign)


def _watch(campaign: Campaign) -> None:
    people = progress.counts(campaign)
    progress.take_reading(campaign, people)
    if people.pending and (detail := guards.too_many_failures(campaign, people)):
        logger.warning("Campaign %s has paused itself: %s", campaign.pk, detail)
        lifecycle.hold(campaign, PauseReason.FAILURES, detail, Action.AUTOMATIC)
        return
    if people.pending and (detail := approval.why_needed_for(campaign, people.audience)):
        lifecycle.hold(campaign, PauseReason.APPROVAL, detail, Action.AUTOMATIC)
        return
    if first_wave.is_out(campaign):
        if first_wave.leaves_anyone(campaign):
            detail = (
                f"The first wave of {campaign.first_wave:,} is out. The rest waits for approval."
            )
            lifecycle.hold(campaign, PauseReason.FIRST_WAVE, detail, Action.AUTOMATIC)
            return
        first_wave.close_empty_chunks(campaign)
    campaign.save()


def _finish(campaign: Campaign) -> None:
    lifecycle.end(campaign, State.FINISHED)
    people = progress.counts(campaign)
    detail = f"The deadline left {people.not_reached:,} not reached." if people.not_reached else ""
    campaign.note(Action.Kind.FINISHED, Action.AUTOMATIC, detail)
