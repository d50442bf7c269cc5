"""Counts the people in each group of an experiment, from counters on the chunks."""

from typing import NamedTuple

from notifier.deliveries import groups
from notifier.models import Notification
from notifier.sql import Statements

SQL = Statements(__file__, group=groups.OF_DELIVERY)


class GroupCount(NamedTuple):
    people: int = 0
    sent: int = 0


def by_group(notification: int) -> dict[int, GroupCount]:
    rows = SQL.rows("totals", notification=notification)
    return {group: GroupCount(people, sent) for group, people, sent in rows}


def recount(chunk_id: int, notification: Notification) -> None:
    SQL.run("recount", chunk=chunk_id, notification=notification.pk, day=notification.day)
