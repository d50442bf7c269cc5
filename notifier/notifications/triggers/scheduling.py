"""Follows a batch of events: stops, restarts and schedules their people's messages.

Its statements grow with the number of types that the events concern, and not with the events.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from django.utils import timezone

from notifier import pending
from notifier.codes import NotificationKind
from notifier.notifications import storing
from notifier.notifications.plans import Plan, Request, pending_rows
from notifier.notifications.triggers import outcomes, rules, stopping, waiting
from notifier.notifications.triggers.rules import Rule
from notifier.notifications.triggers.stopping import Stop, StopReason
from notifier.notifications.triggers.waiting import Waiting
from notifier.runtime import waking
from notifier.sql import Statements

SQL = Statements(__file__, insert_pending=pending.INSERT_FIRST_ROWS)

# A recipient's id and a type's.
_Pair = tuple[int, int]


class Event(NamedTuple):
    recipient: int
    name: str
    at: datetime
    data: dict[str, Any] | None
    traceparent: str | None = None
    # Its person has no later event of this name.
    is_latest: bool = False


class _Start(NamedTuple):
    """A message that an event schedules."""

    event: Event
    due_at: datetime
    plan: Plan
    # The untouched message whose notification it takes over.
    replaces: Waiting | None

    @property
    def key(self) -> storing.Key:
        key = self.plan.request.idempotency_key
        return storing.Key(key, self.event.recipient, self.plan.type.pk)


def follow(events: Sequence[Event]) -> None:
    """Follow new events. Call it in the transaction that stores them, with their people locked."""
    by_type = {rule.type.pk: rule for rule in rules.concerning({event.name for event in events})}
    starting, unless = _match(events, by_type.values())
    if not (starting or unless):
        return
    left = _stop(waiting.lock(waiting.find(starting.keys() | unless.keys())), unless)
    sent = outcomes.already_sent(pair for pair in starting if by_type[pair[1]].once)
    starts, superseded = defaultdict(list), list[Waiting]()
    for pair in sorted(starting.keys() - sent):
        rule = by_type[pair[1]]
        for start in _starts(rule, starting[pair], left[pair]):
            starts[rule.type.pk].append(start)
            superseded += [m for m in left[pair] if rule.delay and m != start.replaces]
    stopping.stop(superseded, {message.id: Stop(StopReason.REPEATED) for message in superseded})
    ids = [pk for type, own in starts.items() for pk in _store(by_type[type], own)]
    # An `unless` event that happened later may have been reported sooner.
    stopping.stop_outdated(ids)


def _match(
    events: Sequence[Event], concerned: Iterable[Rule]
) -> tuple[dict[_Pair, list[Event]], dict[_Pair, str]]:
    """Return the events that start each person's type, oldest first, and a name that stops it."""
    by_name = defaultdict(list)
    for event in sorted(events, key=lambda event: event.at):
        by_name[event.name].append(event)
    starting, unless = defaultdict(list), dict[_Pair, str]()
    for rule in concerned:
        for event in by_name[rule.event]:
            # The clock runs from the latest event. With no clock, each sends its own message.
            if event.is_latest or not rule.delay:
                starting[event.recipient, rule.type.pk].append(event)
        for name in rule.unless:
            unless |= {(event.recipient, rule.type.pk): name for event in by_name[name]}
    return starting, unless


def _stop(messages: list[Waiting], unless: dict[_Pair, str]) -> defaultdict[_Pair, list[Waiting]]:
    """Stop the messages that must not go, and return those that have not ended.

    An `unless` event stops whatever waits when it is accepted, however early its `at`.
    """
    stops = {
        message.id: Stop(StopReason.UNLESS, name)
        for message in messages
        if (name := unless.get((message.recipient, message.type)))
    }
    stops |= stopping.outdated([message.id for message in messages])
    left = defaultdict(list)
    for message in stopping.stop(messages, stops):
        left[message.recipient, message.type].append(message)
    return left


def _starts(rule: Rule, events: list[Event], left: list[Waiting]) -> list[_Start]:
    """Return what one person's events schedule, given their messages that have not ended."""
    movable = [m for m in left if rule.delay and m.is_untouched and not m.is_cancelled]
    if rule.once:
        # A message that cannot be moved may be going now, and must then stay the only one.
        events = events[-1:] if movable == left else []
    return [_start(rule, event, movable[0] if movable else None) for event in events]


def _start(rule: Rule, event: Event, replaces: Waiting | None) -> _Start:
    """Plan a message without checking its data: one that does not fit fails when it is due.

    Its life counts from when it was due, so a report that comes too late sends nothing.
    """
    type, now = rule.type, timezone.now()
    due_at = min(event.at, now) + rule.delay
    send_at = max(now, due_at)
    request = Request(
        "",
        type.key,
        event.at.astimezone(UTC).isoformat(),
        event.data or {},
        traceparent=event.traceparent,
        origin={"event": event.name},
        arrived_at=now,
    )
    plan = Plan(
        request,
        type,
        type.channels,
        type.fallback_channel,
        send_at,
        max(send_at, due_at + timedelta(seconds=type.ttl_seconds)),
        NotificationKind.TRIGGERED,
        type.template_version_id,
    )
    return _Start(event, due_at, plan, replaces)


def _store(rule: Rule, starts: list[_Start]) -> list[int]:
    """Store one type's messages, and return their ids."""
    stored = storing.store(None, {start.key: start.plan for start in starts if not start.replaces})
    if moves := [(start.replaces, start.plan) for start in starts if start.replaces]:
        _move(rule, moves)
    ids = [(start.replaces or stored[start.key]).id for start in starts]
    rows = [
        {"id": pk, "recipient": s.event.recipient, "event_at": s.event.at, "due_at": s.due_at}
        for pk, s in zip(ids, starts, strict=True)
    ]
    SQL.run("link", type=rule.type.pk, revision=rule.type.trigger_revision, rows=_as_json(rows))
    return ids


def _move(rule: Rule, moves: list[tuple[Waiting, Plan]]) -> None:
    """Give untouched messages new plans, so that a frequent event leaves no trail in history."""
    rows: list[dict[str, Any]] = [
        {
            "id": message.id,
            "key": plan.request.idempotency_key,
            "data": plan.request.data,
            "traceparent": plan.request.traceparent,
            "send_at": plan.send_at,
            "expires_at": plan.expires_at,
            "work": pending_rows(plan),
        }
        for message, plan in moves
    ]
    pending.delete_waiting([row for message, _ in moves for row in message.rows])
    SQL.run(
        "move",
        rows=_as_json(rows),
        channels=rule.type.channels,
        template_version=rule.type.template_version_id,
        stream=pending.stream_of(None, rule.type.pk),
    )
    now = timezone.now()
    waking.wake(work["queue"] for row in rows for work in row["work"] if work["due_at"] <= now)


def _as_json(rows: list[dict[str, Any]]) -> str:
    return json.dumps(rows, default=datetime.isoformat)
