"""Bounds the distinct names of events, since each person keeps a row for each name for good."""

from datetime import date

from django.db.models import QuerySet

from notifier.errors import Refusal
from notifier.models import EventName
from notifier.notifications.triggers import rules
from notifier.sql import Statements

SQL = Statements(__file__)

MAX_NAMES = 500


def admit(names: list[str], today: date) -> set[str]:
    """Note that these names are in use, and return those for which there is no room.

    Call it in a transaction. The names that triggers use always have room, so that a flood of
    others cannot keep out an event that would stop a message.
    """
    if not (stale := SQL.column("not_seen", names=names, today=today)):
        return set()
    SQL.run("lock")
    known = set(EventName.objects.values_list("name", flat=True))
    triggering = {name for rule in rules.concerning(stale) for name in rule.events}
    new = [name for name in stale if name not in known and name not in triggering]
    refused = set(new[max(0, MAX_NAMES - len(known)) :])
    SQL.run("note", names=[name for name in stale if name not in refused], today=today)
    return refused


def refusal() -> Refusal:
    return Refusal(
        "too_many_event_names",
        f"{MAX_NAMES} names are in use, which is the limit. "
        "Put what varies, such as an id, in `data`.",
        field="name",
    )


def unused_since(day: date) -> QuerySet[EventName]:
    return EventName.objects.filter(last_seen__lt=day)
