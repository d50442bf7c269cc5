"""Reads deliveries by key, in pages. Each is one statement, so no snapshot outlasts a page."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, NamedTuple

from django.db import connection
from django.db.models import QuerySet

from notifier.deliveries import partitions
from notifier.errors import NotFound
from notifier.imports.loading.ids import IdSet
from notifier.models import Chunk, Notification
from notifier.sql import Statements

SQL = Statements(__file__)

PAGE_SIZE = 1000


class Line(NamedTuple):
    recipient: int
    notification: int
    channel: int
    address: int
    status: int
    reason: int
    sent_at: datetime | None
    # None once they have been erased.
    user_id: str | None
    variant: str | None
    opened_at: datetime | None = None
    clicked_at: datetime | None = None
    converted_at: datetime | None = None


@dataclass
class Pages:
    walk: Iterator[list[Line]]
    # Known before the first page, so that a file's heading can have the column.
    has_variants: bool

    def __iter__(self) -> Iterator[list[Line]]:
        return self.walk


class Gone(NotFound):
    def __init__(self) -> None:
        super().__init__("deliveries_gone", "These deliveries are older than the history kept.")


def of_day(day: date) -> Pages:
    """Return the pages of one day's deliveries. It raises at once if the day is not kept."""
    if day not in partitions.days():
        raise NotFound("unknown_day", f"No deliveries are kept for {day}.")
    has_variants = _any_variants(Notification.objects.filter(day=day))
    return Pages(_walk_day(day, has_variants), has_variants)


def of_audiences(notification_ids: Collection[int]) -> Pages:
    """Return the pages of these fan-out notifications.

    It raises at once if any is no longer kept.
    """
    days = dict(Notification.objects.filter(pk__in=notification_ids).values_list("pk", "day"))
    if days.keys() != set(notification_ids):
        raise Gone
    _check_kept(days.values())
    has_variants = _any_variants(Notification.objects.filter(pk__in=days))
    return Pages(_walk_audiences(days, has_variants), has_variants)


def _any_variants(notifications: QuerySet[Notification]) -> bool:
    return notifications.filter(split__isnull=False, template_version__group__isnull=False).exists()


def _walk_day(day: date, has_variants: bool) -> Iterator[list[Line]]:
    last = Line(0, 0, 0, 0, 0, 0, None, None, None)
    while page := _read("after_key", day, has_variants, **last._asdict(), limit=PAGE_SIZE):
        yield page
        last = page[-1]


def _walk_audiences(days: dict[int, date], has_variants: bool) -> Iterator[list[Line]]:
    for notification, day in sorted(days.items()):
        # Someone may be in a chunk of each of its fan-outs.
        seen = IdSet()
        for members in _members(notification):
            new = [member for member in members if member not in seen]
            seen.add(new)
            wanted = {"notification": notification, "people": new}
            yield _read("of_people", day, has_variants, **wanted) if new else []
    # Retention takes the chunks too, which would pass for the end.
    _check_kept(days.values())


def _members(notification: int) -> Iterator[list[int]]:
    """Yield the recipient ids of each chunk.

    One that is split meanwhile gives some to a later one.
    """
    ids = Chunk.objects.filter(fanout__notification=notification).order_by("pk")
    last = 0
    while some := list(ids.filter(pk__gt=last).values_list("pk", flat=True)[:PAGE_SIZE]):
        for last in some:
            yield Chunk.objects.filter(pk=last).values_list("members", flat=True).first() or []


def _check_kept(days: Collection[date]) -> None:
    if not set(days) <= set(partitions.days()):
        raise Gone


def _read(statement: str, day: date, has_variants: bool, **parameters: Any) -> list[Line]:
    # Through the parent table, a day that retention has taken would read as an empty one.
    deliveries = SQL.text[statement].replace("THE_DAY", partitions.table_name(day))
    parameters["has_variants"] = has_variants
    with connection.cursor() as cursor:
        cursor.execute(SQL.text["lines"].replace("THE_PAGE", deliveries), parameters)
        return list(map(Line._make, cursor.fetchall()))
