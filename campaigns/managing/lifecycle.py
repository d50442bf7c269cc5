"""Starts, pauses, resumes, approves and cancels campaigns.

Each action locks one, and a repeat changes nothing. Each that leads to sending passes
`guards.check_start` and then `hold_for_approval`.
"""

from dataclasses import asdict

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from campaigns.checking import estimates, guards
from campaigns.managing import approval, series, variants
from campaigns.models import UNDER_WAY, Action, Campaign, PauseReason, State
from campaigns.sending import pacing, progress, retrying, splitting, waves
from campaigns.targeting.selection import Sample
from notifier.codes import Channel
from notifier.errors import Conflict
from notifier.fanout import control
from notifier.inbox import items
from notifier.notifications import stopping

_WITH_SERIES = "Paused with its series."


def lock(campaign_id: int) -> Campaign:
    return Campaign.objects.select_for_update(no_key=True).get(pk=campaign_id)


@transaction.atomic
def start(campaign_id: int, *, author: str) -> Campaign:
    campaign = lock(campaign_id)
    _refuse_if(campaign, "started", State.CANCELLED)
    if campaign.state == State.DRAFT:
        sample = guards.check_start(campaign)
        if campaign.repeat:
            series.restart(campaign)
        else:
            waves.plan(campaign, sample)
        campaign.state = State.SCHEDULED
        approval.request(campaign, author)
        campaign.note(Action.Kind.STARTED, author)
        if not hold_for_approval(campaign, sample):
            waves.launch_due(campaign)
        campaign.save()
    return campaign


@transaction.atomic
def pause(campaign_id: int, *, author: str) -> Campaign:
    campaign = lock(campaign_id)
    _refuse_if(campaign, "paused", State.DRAFT, State.CANCELLED)
    if campaign.state in (State.SCHEDULED, State.RUNNING):
        hold(campaign, PauseReason.MANUAL, f"Paused by {author}.", author)
    if campaign.repeat and not campaign.ended_at:
        series.reschedule(campaign)
        campaign.save()
        for run in series.runs_under_way(campaign).exclude(state=State.PAUSED):
            hold(run, PauseReason.MANUAL, _WITH_SERIES, author)
    return campaign


def hold(campaign: Campaign, reason: PauseReason, detail: str, author: str) -> None:
    if campaign.notification:
        stopping.set_paused(campaign.notification, True)
        progress.take_reading(campaign, progress.counts(campaign), always=True)
    campaign.state, campaign.paused_at = State.PAUSED, timezone.now()
    campaign.pause_reason, campaign.pause_detail = reason, detail
    campaign.save()
    campaign.note(Action.Kind.PAUSED, author, "" if reason == PauseReason.MANUAL else detail)


def hold_for_approval(campaign: Campaign, sample: Sample) -> bool:
    """Pause a campaign if it needs a second member of staff, and return whether it does."""
    if detail := approval.why_needed(campaign, sample):
        if not campaign.launched_at and not campaign.local_time:
            # Lists show these, and the audience may have grown since it was started.
            campaign.expected_size = estimates.size(sample)
            campaign.waves.update(expected_size=campaign.expected_size)
        hold(campaign, PauseReason.APPROVAL, detail, Action.AUTOMATIC)
    return bool(detail)


@transaction.atomic
def approve(campaign_id: int, *, author: str) -> Campaign:
    """Give a second person's approval. The API has no way here: a key is no member of staff."""
    campaign = lock(campaign_id)
    approval.check_awaited(campaign)
    people = approval.grant(campaign, guards.check_start(campaign), author)
    _release(campaign)
    campaign.note(Action.Kind.APPROVED, author, f"For up to {people:,} people.")
    _resume_runs(campaign, author)
    return campaign


@transaction.atomic
def resume(
    campaign_id: int, *, author: str, may_approve: bool = True, variant: str | None = None
) -> Campaign:
    """Resume a campaign.

    After a first wave this approves the rest, who all get `variant` if given.
    """
    campaign = lock(campaign_id)
    _refuse_if(campaign, "resumed", State.DRAFT, State.CANCELLED)
    approves = campaign.pause_reason == PauseReason.FIRST_WAVE
    if variant and variant != campaign.chosen_variant:
        _choose(campaign, variant, author)
    if campaign.state != State.PAUSED:
        return campaign
    if approves and not may_approve:
        raise Conflict("needs_approval", "Its first wave is out. Approve the rest on its page.")
    sample = guards.check_start(campaign)
    if campaign.pause_reason == PauseReason.APPROVAL and approval.why_needed(campaign, sample):
        raise Conflict("needs_approval", campaign.pause_detail)
    if approves:
        campaign.rest_approved = True
        control.lift_budget(campaign.send_id)
    if campaign.repeat:
        series.restart(campaign)
    _release(campaign)
    detail = f"The rest get “{variant}”." if approves and variant else ""
    campaign.note(Action.Kind.APPROVED if approves else Action.Kind.RESUMED, author, detail)
    if not hold_for_approval(campaign, sample):
        _resume_runs(campaign, author)
    return campaign


def runs_paused_with(campaign: Campaign) -> QuerySet[Campaign]:
    return series.runs_under_way(campaign).filter(pause_detail=_WITH_SERIES)


def _resume_runs(campaign: Campaign, author: str) -> None:
    """Resume the runs that a series paused. One that has a reason of its own stays paused."""
    for run in runs_paused_with(campaign):
        resume(run.pk, author=author)


def _release(campaign: Campaign) -> None:
    if campaign.notification:
        pacing.stretch_windows(campaign, timezone.now() - (campaign.paused_at or timezone.now()))
        people = progress.counts(campaign)
        guards.forgive_failures(campaign, people)
        progress.take_reading(campaign, people, always=True)
        stopping.set_paused(campaign.notification, False)
    campaign.ended_at = None
    _move(campaign, State.RUNNING if campaign.launched_at else State.SCHEDULED)


def _choose(campaign: Campaign, variant: str, author: str) -> None:
    campaign.template_version_named(variant)
    if campaign.pause_reason != PauseReason.FIRST_WAVE:
        detail = "A variant can be chosen only while a first wave waits for approval."
        raise Conflict("wrong_state", detail, field="variant")
    variants.choose(campaign, variant, author)
    splitting.announce(campaign)


@transaction.atomic
def cancel(campaign_id: int, *, author: str, withdraw: bool = False) -> Campaign:
    """Stop a campaign for good. `withdraw` also empties inboxes of it, even if it has ended."""
    campaign = lock(campaign_id)
    if campaign.state in (State.DRAFT, *UNDER_WAY):
        if campaign.notification:
            stopping.cancel(campaign.notification)
        for run in series.runs_under_way(campaign):
            cancel(run.pk, author=author)
        end(campaign, State.CANCELLED)
        campaign.note(Action.Kind.CANCELLED, author)
    for sent in withdrawable(campaign) if withdraw else ():
        if sent.notification and items.withdraw(sent.notification):
            sent.note(Action.Kind.WITHDRAWN, author)
    return campaign


def withdrawable(campaign: Campaign) -> QuerySet[Campaign]:
    """Return those of a campaign and its runs that may still have items in inboxes."""
    return Campaign.objects.filter(
        Q(pk=campaign.pk) | Q(pk__in=campaign.runs.all()),
        channel=Channel.INBOX,
        notification__isnull=False,
        notification__withdrawal=None,
    )


@transaction.atomic
def retry_failed(campaign_id: int, *, author: str) -> Campaign:
    """Retry a campaign's failures. If it was stopped in mid send, they wait for its resume."""
    campaign = lock(campaign_id)
    _refuse_if(campaign, "retried", State.DRAFT, State.SCHEDULED, State.CANCELLED)
    if campaign.retry_after_chunk is not None or not (people := retrying.retryable_count(campaign)):
        return campaign
    retrying.check_deadline(campaign)
    sample = guards.check_start(campaign)
    retrying.begin(campaign)
    campaign.note(Action.Kind.RETRIED, author, f"{people:,} to try again.")
    if retries_at_once(campaign):
        _release(campaign)
        hold_for_approval(campaign, sample)
    campaign.save()
    return campaign


def retries_at_once(campaign: Campaign) -> bool:
    """Return whether a campaign at rest runs for a retry. After a first wave it pauses again."""
    return campaign.state == State.FINISHED or campaign.pause_reason == PauseReason.FIRST_WAVE


def end(campaign: Campaign, state: State) -> None:
    campaign.state, campaign.ended_at, campaign.retry_after_chunk = state, timezone.now(), None
    people = progress.counts(campaign)
    progress.take_reading(campaign, people, always=True)
    campaign.totals = asdict(people)
    _move(campaign, state)


def _move(campaign: Campaign, state: State) -> None:
    campaign.state, campaign.paused_at = state, None
    campaign.pause_reason = campaign.pause_detail = ""
    campaign.save()


def _refuse_if(campaign: Campaign, done: str, *states: State) -> None:
    if campaign.state in states:
        raise Conflict("wrong_state", f"A {campaign.state} campaign cannot be {done}.")
