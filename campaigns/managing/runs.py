"""Makes each run of a repeating campaign when it is due, as a copy of the series."""

import logging
from datetime import date, datetime, timedelta

from django.db import transaction
from django.utils import timezone

from campaigns.checking import estimates, guards
from campaigns.managing import lifecycle
from campaigns.managing.series import earliest_in_time
from campaigns.models import UNDER_WAY, Action, Campaign, Exclusion, PauseReason, State, Variant
from campaigns.sending import pacing, waves
from campaigns.targeting import repeats
from campaigns.targeting.selection import Selection
from notifier.errors import Refusal
from notifier.sql import Statements

SQL = Statements(__file__)
logger = logging.getLogger(__name__)

_INHERITED = (
    *("type_id", "channel", "template_version_id", "holdout_percent", "track", "goal"),
    *("source", "conditions", "segments", "recipient_list_id", "match_key", "member_count"),
    *("send_at", "local_time", "run_day", "window_seconds", "rate", "first_wave"),
    *("max_failure_percent", "created_by", "requested_by", "approved_size"),
)


def due_series() -> list[int]:
    """Return the series whose next run is due, or that have none left."""
    active = Campaign.objects.filter(state=State.SCHEDULED, repeat__isnull=False).order_by("pk")
    return [series.pk for series in active.only("repeat", "next_run_day") if _is_due(series)]


def _is_due(series: Campaign) -> bool:
    day = series.next_run_day
    return day is None or repeats.for_series(series).first_instant(day) <= timezone.now()


@transaction.atomic
def advance(series_id: int) -> None:
    unlocked = Campaign.objects.select_for_update(no_key=True, skip_locked=True)
    series = unlocked.filter(pk=series_id, state=State.SCHEDULED).first()
    if series is None:
        return
    repeat, earliest = repeats.for_series(series), earliest_in_time(series)
    while (day := series.next_run_day) and _is_due(series):
        if repeat.last_instant(day) < earliest:
            logger.warning("Campaign %s has missed its run of %s", series.pk, day)
            detail = f"It was too late for the run of {repeats.name_day(day)}."
            series.note(Action.Kind.SKIPPED, Action.AUTOMATIC, detail)
        elif not series.runs.filter(run_day=day).exists():
            _start_run(series, day, earliest)
            if series.state == State.PAUSED:
                return
        series.next_run_day = next(repeat.days_from(day + timedelta(1)), None)
        series.save()
    # It stays open until its last run has ended, so that its pause and its cancel still reach that.
    if series.next_run_day is None and not series.runs.filter(state__in=UNDER_WAY).exists():
        lifecycle.end(series, State.FINISHED)
        series.note(Action.Kind.FINISHED, Action.AUTOMATIC, "Its last day has passed.")


def _start_run(series: Campaign, day: date, earliest: datetime) -> None:
    """Start a day's run, or pause the series if it has outgrown its approval."""
    model = repeats.on_day(series, day)
    model.skips_before = earliest
    sample = estimates.sample(model)
    if Selection.for_campaign(model).skipped_zones and sample.exact and not sample.keys:
        # The day is over for all of its people.
        return
    if lifecycle.hold_for_approval(series, sample):
        return
    series.expected_size = model.expected_size = estimates.size(sample)
    run = _copy(model, day, _deadline(series, model, day))
    run.note(Action.Kind.STARTED, Action.AUTOMATIC, f"As a run of “{series}”.")
    waves.plan(run, sample)
    try:
        guards.check_start(run)
    except Refusal as refusal:
        logger.warning("Campaign %s could not start: %s", run.pk, refusal.code)
        detail = f"It could not start. {refusal.detail}"
        lifecycle.hold(run, PauseReason.FAILURES, detail, Action.AUTOMATIC)


def _deadline(series: Campaign, model: Campaign, day: date) -> datetime:
    """End a run when the next is due, so that runs that are held up do not pile up."""
    repeat = repeats.for_series(series)
    own = repeat.last_instant(day) + pacing.lifetime(model)
    return min(own, repeat.last_instant(repeat.day_after(day)))


def _copy(model: Campaign, day: date, deadline: datetime) -> Campaign:
    suffix = f", {repeats.name_day(day)}"
    run = Campaign.objects.create(
        name=model.name[: 200 - len(suffix)] + suffix,
        series_id=model.pk,
        state=State.SCHEDULED,
        expires_at=deadline,
        skips_before=model.skips_before,
        **{name: getattr(model, name) for name in _INHERITED},
    )
    Variant.objects.bulk_create(
        Variant(campaign=run, template_version=each.template_version, weight=each.weight)
        for each in model.variant_list
    )
    Exclusion.objects.bulk_create(
        Exclusion(campaign=run, recipient_list_id=each.recipient_list_id)
        for each in model.exclusions.order_by("pk")
    )
    SQL.run("copy_members", series=model.pk, run=run.pk)
    return run
