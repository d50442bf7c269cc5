"""Counts the requests that limits have refused, for support and on-call."""

from collections import Counter
from collections.abc import Iterable
from datetime import timedelta

import orjson
from django.db.models import QuerySet, Sum
from django.db.models.functions import Now

from notifier.codes import AddressKind
from notifier.models import RefusedRequests
from notifier.notifications.limits import Use, prefix_of
from notifier.sql import Statements
from notifier.validation.countries import country_of

SQL = Statements(__file__)


def note(refused: Iterable[tuple[int, int, Use]]) -> None:
    """Count refusals. Each is a type, a recipient or 0 for an unknown user, and the full limit."""
    counts = Counter[tuple[int, int, str, str, str]]()
    for type, recipient, (_, limit, (address, kind, _)) in refused:
        place = (country_of(address), prefix_of(address)) if kind == AddressKind.PHONE else ("", "")
        counts[type, recipient, limit["per"], *place] += 1
    if counts:
        # Sorted, so that two batches cannot deadlock.
        rows = [(*key, count) for key, count in sorted(counts.items())]
        SQL.run("note", rows=orjson.dumps(rows).decode())


def lately(span: timedelta) -> QuerySet[RefusedRequests]:
    """Return the counts of the ten-minute periods that overlap the last `span`."""
    return RefusedRequests.objects.filter(period__gt=Now() - span - RefusedRequests.PERIOD)


def by_country(span: timedelta) -> dict[str, int]:
    return dict(lately(span).exclude(country="").values_list("country").annotate(Sum("count")))
