"""Stores the events that callers report, such as a purchase, and has their triggers followed.

Apps compare them with their goals.
"""

import json
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from math import ceil
from typing import Any, NamedTuple

from django.db import transaction

from notifier.errors import Invalid, LimitReached, Refusal
from notifier.notifications.triggers import scheduling
from notifier.notifications.triggers.scheduling import Event
from notifier.people.locking import unknown_user
from notifier.sql import Statements
from notifier.tracking import event_names

SQL = Statements(__file__)

MOST_A_DAY = 1000
# Or as long as other history, if that is shorter. A conversion outlives its event.
KEPT_DAYS = 30
# A caller's clock may be a little ahead of ours.
MOST_MINUTES_AHEAD = 5


class Report(NamedTuple):
    user_id: str
    name: str
    at: datetime | None = None
    data: dict[str, Any] | None = None
    traceparent: str | None = None


class Reported(NamedTuple):
    recipient: int
    name: str
    at: datetime


@transaction.atomic
def report(reports: Sequence[Report]) -> list[Refusal | None]:
    """Store events, and return why each is refused, or None.

    A repeat with the same `at` stores nothing, and is never refused. The messages that the events
    start and stop commit with them, so a crash leaves neither without the other.
    """
    [(people, now)] = SQL.rows("lock_people", user_ids=list({r.user_id for r in reports}))
    events, refusals = _dated(reports, people, now)
    if events:
        refusals |= _store(events, now)
    return [refusals.get(place) for place in range(len(reports))]


def take_new(limit: int) -> list[Reported]:
    """Take events that have not been handled. Call it in the transaction that handles them."""
    return [Reported(*row) for row in SQL.rows("take_new", limit=limit)]


def _dated(
    reports: Sequence[Report], people: Mapping[str, int], now: datetime
) -> tuple[dict[int, Event], dict[int, Refusal]]:
    """Return the events with their times, and the reports that are refused, each by its place."""
    events, refusals = {}, dict[int, Refusal]()
    for place, (user_id, name, at, data, traceparent) in enumerate(reports):
        if user_id not in people:
            refusals[place] = unknown_user()
        elif at and at > now + timedelta(minutes=MOST_MINUTES_AHEAD):
            too_far = f"Must not be over {MOST_MINUTES_AHEAD} minutes in the future."
            refusals[place] = Invalid("at", too_far)
        else:
            # Those without a time happened in the order given.
            at = at or now + timedelta(microseconds=place)
            events[place] = Event(people[user_id], name, at, data, traceparent)
    return events, refusals


def _store(events: dict[int, Event], now: datetime) -> dict[int, Refusal]:
    """Store the events that are new and within the limits, and return the refusals by place."""
    seen = set(SQL.rows("stored", events=_as_json([event[:3] for event in events.values()])))
    people = list({event.recipient for event in events.values()})
    last_day = {person: rest for person, *rest in SQL.rows("last_day", recipients=people)}
    names = dict.fromkeys(event.name for event in events.values() if event[:3] not in seen)
    no_room = event_names.admit(list(names), now.astimezone(UTC).date())
    new, refusals = [], dict[int, Refusal]()
    for place, event in events.items():
        if event[:3] in seen:
            continue
        count, seconds_left = last_day[event.recipient]
        if event.name in no_room:
            refusals[place] = event_names.refusal()
        elif count >= MOST_A_DAY:
            refusals[place] = _too_many(seconds_left)
        else:
            last_day[event.recipient] = [count + 1, seconds_left]
            seen.add(event[:3])
            new.append(event)
    if new:
        latest = set(SQL.rows("add", events=_as_json(new)))
        scheduling.follow([event._replace(is_latest=event[:3] in latest) for event in new])
    return refusals


def _too_many(seconds_left: float) -> LimitReached:
    seconds = max(1, ceil(seconds_left))
    return LimitReached(
        f"A user may have {MOST_A_DAY:,} events in 24 hours. Try again in {seconds:,} s.",
        retry_after=seconds,
    )


def _as_json(rows: Sequence[tuple[Any, ...]]) -> str:
    named = [dict(zip(Event._fields, row, strict=False)) for row in rows]
    return json.dumps(named, default=datetime.isoformat)
