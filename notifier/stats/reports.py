"""Adds the daily counts up, by any of day, type, channel and account."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

from django.db.models import F, QuerySet, Sum

from notifier import channels
from notifier.codes import NOT_REACHED, REACHED, Channel, Metric, Reason, Status
from notifier.errors import Invalid
from notifier.models import Account, DailyCount, NotificationType

DIMENSIONS = ("type", "channel", "account")
# The most that large mailbox providers allow a sender.
COMPLAINT_LIMIT = 0.003

_NOT_SENT = NOT_REACHED | {Status.UNKNOWN}
_TRIED = REACHED | {Status.FAILED, Status.UNKNOWN}


@dataclass(frozen=True)
class Selection:
    """A range of UTC days, with both of its ends, which may be narrowed by name."""

    first: date
    last: date
    type: str | None = None
    channel: Channel | None = None
    account: str | None = None

    @property
    def range(self) -> tuple[date, date]:
        return self.first, self.last

    @property
    def days(self) -> list[date]:
        return [self.first + timedelta(n) for n in range((self.last - self.first).days + 1)]


@dataclass
class Row:
    """The figures of one group. What it is not grouped by is None, as is what is not known."""

    day: date | None = None
    type: str | None = None
    channel: Channel | None = None
    account: str | None = None
    cost: Decimal = Decimal(0)
    # By status or metric.
    counts: Counter[int] = field(default_factory=Counter)
    # By status and reason.
    not_sent: Counter[tuple[int, int]] = field(default_factory=Counter)
    # Rates count only the accounts that could have told us, or the others would dilute them.
    tried_with_receipts: int = 0
    delivered_with_receipts: int = 0
    mails_with_receipts: int = 0

    def add(
        self, channel: int, has_receipts: bool, metric: int, reason: int, value: Decimal
    ) -> None:
        if metric == Metric.COST:
            self.cost += value
            return
        count = int(value)
        self.counts[metric] += count
        if metric in _NOT_SENT:
            self.not_sent[metric, reason] += count
        if has_receipts and metric in _TRIED:
            self.tried_with_receipts += count
            if metric == Status.DELIVERED:
                self.delivered_with_receipts += count
            if metric in REACHED and channel in channels.WITH_COMPLAINTS:
                self.mails_with_receipts += count

    @property
    def sent(self) -> int:
        return self.counts[Status.SENT] + self.counts[Status.DELIVERED]

    @property
    def failures(self) -> dict[str, int]:
        return {
            Reason(reason).code: count
            for (status, reason), count in sorted(self.not_sent.items())
            if status == Status.FAILED and count
        }

    @property
    def delivery_rate(self) -> float | None:
        return _share(self.delivered_with_receipts, self.tried_with_receipts)

    @property
    def complaint_rate(self) -> float | None:
        return _share(self.counts[Metric.COMPLAINTS], self.mails_with_receipts)

    @property
    def has_too_many_complaints(self) -> bool:
        return (self.complaint_rate or 0) > COMPLAINT_LIMIT


class Report:
    """A selection's counts, read once, which can be added up by any of the names in `by`."""

    def __init__(self, selection: Selection, by: Sequence[str]) -> None:
        self._by, self._names = list(by), names()
        # The channel may be among `by` too, and needs a place of its own.
        columns: list[Any] = [*by, F("channel"), "has_receipts", "metric", "reason"]
        self._sums = list(_counts(selection).values_list(*columns).annotate(Sum("value")))

    def total(self) -> Row:
        return next(iter(self.rows([])), Row())

    def rows(self, by: Iterable[str]) -> list[Row]:
        """Return a row for each group that has a count, newest day first and then by name."""
        places = {name: self._by.index(name) for name in by}
        width, found = len(self._by), dict[tuple[Any, ...], Row]()
        for each in self._sums:
            key = tuple([each[place] for place in places.values()])
            if key not in found:
                found[key] = Row(
                    **{name: self._name(name, each[at]) for name, at in places.items()}
                )
            found[key].add(*each[width:])
        return sorted(found.values(), key=_order)

    def _name(self, column: str, value: Any) -> Any:
        return self._names[column].get(value) if column in self._names else value


def count_rows(selection: Selection, by: Sequence[str]) -> int:
    return _counts(selection).values(*by).distinct().count()


def names() -> dict[str, dict[int, Any]]:
    """Return each dimension's names, by the numbers that the counts have."""
    return {
        "type": dict(NotificationType.objects.values_list("pk", "key")),
        "channel": {channel.value: channel for channel in Channel},
        "account": dict(Account.objects.values_list("pk", "name")),
    }


def _counts(selection: Selection) -> QuerySet[DailyCount]:
    counts = DailyCount.objects.filter(day__range=selection.range)
    for dimension in DIMENSIONS:
        if wanted := getattr(selection, dimension):
            numbers = {name: number for number, name in names()[dimension].items()}
            if wanted not in numbers:
                raise Invalid(dimension, f"There is no {dimension} of this name.")
            counts = counts.filter(**{dimension: numbers[wanted]})
    # A retry that moves to another account leaves zeros behind.
    return counts.exclude(value=0).exclude(metric=Status.PENDING)


def _order(row: Row) -> tuple[Any, ...]:
    return -(row.day or date.min).toordinal(), row.type or "", row.channel or 0, row.account or ""


def _share(part: int, whole: int) -> float | None:
    return min(1, part / whole) if whole > 0 else None
