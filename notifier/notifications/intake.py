"""Accepts notifications: checks them, stores them with their pending rows, and wakes workers."""

import json
from collections.abc import Sequence
from contextlib import nullcontext
from datetime import UTC, timedelta
from functools import lru_cache
from typing import Any, NamedTuple
from uuid import uuid4

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from notifier.codes import AddressState, Channel
from notifier.delivery_keys import public_id
from notifier.errors import LimitReached, Refusal
from notifier.models import Address, Caller, NotificationType, Pending, Recipient, Wording
from notifier.notifications import attachments, limits, work_list
from notifier.notifications.data_check import Person
from notifier.notifications.plans import MAX_DAYS_AHEAD as MAX_DAYS_AHEAD
from notifier.notifications.plans import Plan, pending_rows, plan_for
from notifier.notifications.plans import Request as Request
from notifier.runtime import waking
from notifier.sql import Statements

_TYPE_COLUMNS = ", ".join(str(field.column) for field in NotificationType._meta.fields)
SQL = Statements(__file__, type_columns=_TYPE_COLUMNS)

_TEST_LIFETIME = timedelta(hours=1)

# The limits of the types that have any, by their keys.
_Limits = dict[str, list[dict[str, Any]]]


class _Key(NamedTuple):
    idempotency_key: str
    recipient: int
    type: int


def accept(caller: Caller, requests: Sequence[Request]) -> list[str | Refusal]:
    """For each request, its `notificationId` or why it is refused."""
    if not requests:
        return []
    type_keys = {request.type for request in requests}
    types, people, limited = _load(type_keys, {request.user_id for request in requests})
    plans: list[Plan | Refusal] = []
    for request in requests:
        try:
            plans.append(plan_for(request, types.get(request.type), people.get(request.user_id)))
        except Refusal as refusal:
            plans.append(refusal)

    # The usual request is one statement, and needs no transaction.
    is_usual = not limited and not any(request.to or request.attachments for request in requests)
    with nullcontext() if is_usual else transaction.atomic():
        if limited:
            plans = _within_limits(caller, plans, limited, people)
        newcomers = {p.request.user_id for p in plans if isinstance(p, Plan)} - people.keys()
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
        first_plans: dict[_Key, Plan] = {}
        for key, plan in zip(keys, plans, strict=True):
            if key and isinstance(plan, Plan):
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
    data: dict[int, dict[str, Any]] | None = None,
    locale: str = "",
) -> list[str]:
    """Sends a wording to a few people now, and returns their `notificationId`s.

    `data` has each one's variables, by recipient id. `locale` stands in for their own.
    """
    now, plans = timezone.now(), {}
    for tester in testers:
        own = data[tester.pk] if data else {}
        request = Request(tester.user_id, type.key, uuid4().hex, own, locale=locale, origin=origin)
        plan = Plan(request, type, [channel], None, now, now + _TEST_LIFETIME, wording.pk)
        plans[_Key(request.idempotency_key, tester.pk, type.pk)] = plan
    stored = _store(None, plans)
    return [public_id(stored[key][0], key.recipient) for key in plans if key in stored]


def _load(
    keys: set[str], user_ids: set[str]
) -> tuple[dict[str, NotificationType], dict[str, Person], _Limits]:
    [(types, people, limited)] = SQL.rows(
        "types_and_people", keys=list(keys), user_ids=list(user_ids)
    )
    return (
        {type.key: type for type in map(_type, types)},
        {user_id: Person(*person) for user_id, person in (people or {}).items()},
        limited or {},
    )


@lru_cache(maxsize=256)
def _type(row: str) -> NotificationType:
    """The type that a row of JSON describes. The cache's key is the row, so it is never stale."""
    return NotificationType(**json.loads(row))


def _within_limits(
    caller: Caller, plans: list[Plan | Refusal], limited: _Limits, people: dict[str, Person]
) -> list[Plan | Refusal]:
    """Counts the requests that are new, and refuses those that are over a limit."""
    counted = {
        place: plan
        for place, plan in enumerate(plans)
        if isinstance(plan, Plan) and plan.type.key in limited
    }
    ids = {user_id: person.id for user_id, person in people.items()}
    own = limits.own_addresses(ids.values())
    uses = {}
    for place, plan in counted.items():
        given, person = plan.request.to, ids.get(plan.request.user_id, 0)
        addresses = {c: given.get(Channel(c)) or own.get((person, c), "") for c in plan.channels}
        reachable = {channel: address for channel, address in addresses.items() if address}
        uses[place] = limits.uses(plan.type.pk, limited[plan.type.key], reachable)
    counters = limits.Counters([use for own_uses in uses.values() for use in own_uses])
    # Read again under the counters' locks: a twin of a request may just have been stored.
    people |= _load(set(), {plan.request.user_id for plan in counted.values()} - people.keys())[1]
    keys = {
        place: _Key(plan.request.idempotency_key, people[plan.request.user_id].id, plan.type.pk)
        for place, plan in counted.items()
        if plan.request.user_id in people
    }
    stored, seen, judged = _find(caller, set(keys.values())), set(), list(plans)
    for place, plan in counted.items():
        name = (plan.request.idempotency_key, plan.request.user_id, plan.type.pk)
        if keys.get(place) not in stored and name not in seen:
            try:
                counters.take(uses[place])
                seen.add(name)
            except LimitReached as refusal:
                judged[place] = refusal
    counters.save()
    return judged


def _store(caller: Caller | None, plans: dict[_Key, Plan]) -> dict[_Key, tuple[int, str]]:
    """Inserts the notifications that are new. The unique index decides any race."""
    if not plans:
        return {}
    work = {key: pending_rows(plan) for key, plan in plans.items()}
    rows = [
        key._asdict()
        | {
            "work": work[key],
            "stream": work_list.stream_of(caller.pk if caller else None, key.type),
            "metadata": plan.request.metadata,
            "locale": plan.request.locale,
            "attachment_bytes": attachments.size(plan.request.attachments),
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
        attachments.store(notification, plans[key].request.attachments)
    now = timezone.now()
    waking.wake(row["queue"] for key in inserted for row in work[key] if row["due_at"] <= now)
    return inserted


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


def _refusal(plan: Plan | Refusal) -> Refusal:
    if isinstance(plan, Refusal):
        return plan
    return Refusal("unknown_user", "This user has just been erased.", field="userId")
