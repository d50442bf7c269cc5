"""Accepts notifications: checks them, stores them with their pending rows, and wakes workers."""

import json
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property, lru_cache
from typing import Any, NamedTuple
from uuid import uuid4

from django.conf import settings
from django.db import transaction
from django.utils import timezone
from django.utils.crypto import salted_hmac

from notifier.codes import AddressState, Channel
from notifier.delivery_keys import public_id
from notifier.errors import Invalid, Refusal
from notifier.models import Address, Caller, NotificationType, Pending, Recipient, Wording
from notifier.notifications import data_check
from notifier.notifications.data_check import Person
from notifier.runtime import waking
from notifier.runtime.pools import queue_for
from notifier.sql import Statements

_TYPE_COLUMNS = ", ".join(str(field.column) for field in NotificationType._meta.fields)
SQL = Statements(__file__, type_columns=_TYPE_COLUMNS)

MAX_DAYS_AHEAD = 366
_TEST_LIFETIME = timedelta(hours=1)


@dataclass
class Request:
    user_id: str
    type: str
    idempotency_key: str
    data: dict[str, Any] = field(default_factory=dict)
    send_at: datetime | None = None
    expires_at: datetime | None = None
    channels: list[Channel] | None = None
    to: dict[Channel, str] = field(default_factory=dict)
    locale: str = ""
    # What history shows of where it came from, such as `resendOf`.
    origin: dict[str, str] | None = None

    @cached_property
    def fingerprint(self) -> str:
        return self.fingerprint_under(settings.SECRET_KEY)

    def fingerprint_under(self, secret: str) -> str:
        """A hash of the content, keyed because a plain hash of a six-digit code gives it away.

        The times are left out: a caller that retries may well compute them afresh.
        """
        content = json.dumps([self.data, self.channels, self.to], sort_keys=True)
        return salted_hmac("intake", content, secret, algorithm="sha256").hexdigest()[:32]


class _Key(NamedTuple):
    idempotency_key: str
    recipient: int
    type: int


@dataclass
class _Plan:
    request: Request
    type: NotificationType
    channels: list[int]
    fallback: int | None
    send_at: datetime
    expires_at: datetime
    # A test brings its own wording, and is exempt from caps and quiet hours.
    test_wording: int | None = None


def accept(caller: Caller, requests: Sequence[Request]) -> list[str | Refusal]:
    """For each request, its `notificationId` or why it is refused."""
    if not requests:
        return []
    type_keys = {request.type for request in requests}
    types, people = _load(type_keys, {request.user_id for request in requests})
    plans: list[_Plan | Refusal] = []
    for request in requests:
        try:
            plans.append(_plan(request, types.get(request.type), people.get(request.user_id)))
        except Refusal as refusal:
            plans.append(refusal)

    # Only `to` makes for more than one statement.
    with transaction.atomic() if any(request.to for request in requests) else nullcontext():
        newcomers = {p.request.user_id for p in plans if isinstance(p, _Plan)} - people.keys()
        if newcomers:
            rows = [Recipient(user_id=user_id) for user_id in sorted(newcomers)]
            Recipient.objects.bulk_create(rows, ignore_conflicts=True)
            people |= _load(set(), newcomers)[1]
        keys = [
            _Key(request.idempotency_key, people[request.user_id].id, types[request.type].id)
            if request.user_id in people and request.type in types
            else None
            for request in requests
        ]
        first_plans: dict[_Key, _Plan] = {}
        for key, plan in zip(keys, plans, strict=True):
            if key and isinstance(plan, _Plan):
                first_plans.setdefault(key, plan)
        stored = _store(caller, first_plans)
    # Refused requests are looked up too: a repeat stays accepted after its `expiresAt` has passed.
    stored |= _find(caller, {key for key in keys if key} - stored.keys())
    return [
        _answer(request, key, *stored[key]) if key in stored else _refusal(plan)
        for request, key, plan in zip(requests, keys, plans, strict=True)
    ]


def accept_test(
    type: NotificationType,
    wording: Wording,
    channel: Channel,
    testers: Sequence[Recipient],
    *,
    origin: dict[str, str],
) -> list[str]:
    """Sends a wording to a few people now, and returns their `notificationId`s."""
    now, plans = timezone.now(), {}
    for tester in testers:
        request = Request(tester.user_id, type.key, uuid4().hex, origin=origin)
        plan = _Plan(request, type, [channel], None, now, now + _TEST_LIFETIME, wording.pk)
        plans[_Key(request.idempotency_key, tester.pk, type.pk)] = plan
    stored = _store(None, plans)
    return [public_id(stored[key][0], key.recipient) for key in plans if key in stored]


def _load(
    keys: set[str], user_ids: set[str]
) -> tuple[dict[str, NotificationType], dict[str, Person]]:
    [(types, people)] = SQL.rows("types_and_people", keys=list(keys), user_ids=list(user_ids))
    return (
        {type.key: type for type in map(_type, types)},
        {user_id: Person(*person) for user_id, person in (people or {}).items()},
    )


@lru_cache(maxsize=256)
def _type(row: str) -> NotificationType:
    """The type that a row of JSON describes. The cache's key is the row, so it is never stale."""
    return NotificationType(**json.loads(row))


def _plan(request: Request, type: NotificationType | None, person: Person | None) -> _Plan:
    if type is None:
        raise Refusal("unknown_type", "No type has this key.", field="type")
    if person is None and not request.to:
        raise Refusal("unknown_user", "No user has this id.", field="userId")
    now = timezone.now()
    if request.send_at and request.send_at > now + timedelta(MAX_DAYS_AHEAD):
        raise Invalid("sendAt", f"Must be within {MAX_DAYS_AHEAD} days.")
    send_at = max(now, request.send_at or now)
    expires_at = request.expires_at or send_at + timedelta(seconds=type.ttl_seconds)
    if expires_at <= send_at:
        raise Invalid("expiresAt", "Must be in the future, and after sendAt.")

    channels: list[int] = list(request.channels or type.channels)
    fallback = None if type.fallback_channel in channels else type.fallback_channel
    if request.to:
        # A code that proves one address must not arrive at another.
        fallback = None
        if not request.channels:
            channels = [channel for channel in channels if channel in request.to] or [*request.to]
        if type.channel_mode == NotificationType.ChannelMode.FIRST:
            channels = [channel for channel in channels if channel in request.to][:1] or channels
    culprit = "channels" if request.channels else "to" if request.to else "type"
    for channel in [*channels, fallback] if fallback else channels:
        data_check.check(
            type, Channel(channel), request.data, person, locale=request.locale, culprit=culprit
        )
    return _Plan(request, type, channels, fallback, send_at, expires_at)


def _store(caller: Caller | None, plans: dict[_Key, _Plan]) -> dict[_Key, tuple[int, str]]:
    """Inserts the notifications that are new. The unique index decides any race."""
    if not plans:
        return {}
    work = {key: _pending_rows(plan) for key, plan in plans.items()}
    rows = [
        key._asdict()
        | {
            "work": work[key],
            "fingerprint": plan.request.fingerprint,
            "wording": plan.test_wording or plan.type.wording_id,
            "is_test": plan.test_wording is not None,
            "origin": plan.request.origin,
            "secret": plan.type.secret,
            "channels": plan.channels,
            "data": plan.request.data,
            "day": plan.send_at.astimezone(UTC).date(),
            "send_at": plan.send_at,
            "expires_at": plan.expires_at,
        }
        # In key order, so that two overlapping batches cannot deadlock.
        for key, plan in sorted(plans.items())
    ]
    text = json.dumps(rows, default=str)
    inserted = _by_key(SQL.rows("insert", caller=caller.pk if caller else None, rows=text))
    for key, (notification, _) in inserted.items():
        _use_one_off_addresses(plans[key].request, notification, key.recipient)
    now = timezone.now()
    waking.wake(row["queue"] for key in inserted for row in work[key] if row["due_at"] <= now)
    return inserted


def _pending_rows(plan: _Plan) -> list[dict[str, Any]]:
    only_first = plan.type.channel_mode == NotificationType.ChannelMode.FIRST
    due = dict.fromkeys(plan.channels[:1] if only_first else plan.channels, plan.send_at)
    if plan.fallback:
        wait = timedelta(seconds=plan.type.fallback_after_seconds or 0)
        due[plan.fallback] = min(plan.send_at + wait, plan.expires_at)
    return [
        {
            "channel": channel,
            "queue": queue_for(plan.type.priority, channel),
            "due_at": due_at,
            "fallback": channel == plan.fallback,
        }
        for channel, due_at in due.items()
    ]


def _use_one_off_addresses(request: Request, notification: int, recipient: int) -> None:
    for channel, value in request.to.items():
        address = Address.objects.create(
            recipient_id=recipient, channel=channel, value=value, state=AddressState.ONE_OFF
        )
        waiting = Pending.objects.filter(notification_id=notification, channel=channel)
        waiting.update(address_id=address.pk)


def _find(caller: Caller, keys: set[_Key]) -> dict[_Key, tuple[int, str]]:
    if not keys:
        return {}
    rows = json.dumps([key._asdict() for key in keys])
    return _by_key(SQL.rows("find", caller=caller.pk, rows=rows))


def _by_key(rows: list[tuple[Any, ...]]) -> dict[_Key, tuple[int, str]]:
    return {_Key(*key): (notification, fingerprint) for notification, fingerprint, *key in rows}


def _answer(request: Request, key: _Key, notification: int, fingerprint: str) -> str | Refusal:
    under_old_keys = map(request.fingerprint_under, settings.SECRET_KEY_FALLBACKS)
    if fingerprint == request.fingerprint or fingerprint in under_old_keys:
        return public_id(notification, key.recipient)
    return Refusal(
        "idempotency_conflict",
        "This key was already used, for this user and type, with other data.",
        field="idempotencyKey",
    )


def _refusal(plan: _Plan | Refusal) -> Refusal:
    if isinstance(plan, Refusal):
        return plan
    return Refusal("unknown_user", "This user has just been erased.", field="userId")
