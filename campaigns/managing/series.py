"""Keeps a repeating campaign's next day up to date as it is started, paused and edited.

Each function takes a series that is locked, and the caller saves it.
"""

from datetime import datetime, timedelta

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from campaigns.models import UNDER_WAY, Action, Campaign
from campaigns.targeting import repeats

# Under a day, so that after an outage only the latest run can be in time.
LATEST = timedelta(hours=12)


def earliest_in_time(series: Campaign) -> datetime:
    """Return the moment before which a run is too late to be made."""
    now = timezone.now()
    allowed = min(LATEST, timedelta(seconds=series.type.ttl_seconds))
    return max(series.skips_before or now, now - allowed)


def restart(series: Campaign) -> None:
    """Go on from now, and make up for no earlier run."""
    series.skips_before = timezone.now()
    reschedule(series)


def reschedule(series: Campaign) -> None:
    """Take back the runs that have not begun, which the tick then makes afresh.

    A local-time run is made when its time comes in the first zone, up to a day before its people's.
    """
    by_staff = Action.objects.filter(campaign=OuterRef("pk")).exclude(author=Action.AUTOMATIC)
    for run in runs_under_way(series).filter(~Exists(by_staff), launched_at=None):
        run.delete()
    days = repeats.for_series(series).days_due_from(earliest_in_time(series))
    series.next_run_day = next(
        (d for d in days if not series.runs.filter(run_day=d).exists()), None
    )


def runs_under_way(series: Campaign) -> QuerySet[Campaign]:
    """Lock and return the runs that have not ended."""
    return series.runs.filter(state__in=UNDER_WAY).order_by("pk").select_for_update(no_key=True)
