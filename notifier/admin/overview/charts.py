"""The series that overview.js draws."""

from collections.abc import Iterable
from typing import Any

from django.utils import dateformat

from notifier.admin.overview.links import Links
from notifier.codes import Metric, Status
from notifier.stats.reports import COMPLAINT_LIMIT, Row

_SERIES = ("sent", "delivery_rate", "complaint_rate")
_COUNTS = (Status.FAILED, Status.SKIPPED, Metric.OPT_OUTS)


def by_day(rows: Iterable[Row], links: Links) -> dict[str, Any]:
    """Return a value of each series for every day of the selection, also for those without any."""
    counted, days = {row.day: row for row in rows}, links.selection.days
    filled = [counted.get(day) or Row() for day in days]
    return {
        "days": [dateformat.format(day, "j M") for day in days],
        "urls": [links.to(first=day, last=day) for day in days],
        "limit": COMPLAINT_LIMIT,
        "cost": [float(row.cost) for row in filled],
        **{name: [getattr(row, name) for row in filled] for name in _SERIES},
        **{metric.code: [row.counts[metric] for row in filled] for metric in _COUNTS},
    }
