"""Accepts notifications: checks each request, has it stored, and answers it."""

import json
from collections.abc import Sequence
from contextlib import nullcontext
from datetime import timedelta
from functools import lru_cache
from typing import Any, NamedTuple
from uuid import uuid4

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from notifier.codes import Channel
from notifier.delivery_keys import public_id
from notifier.errors import LimitReached, Refusal
from notifier.models import Caller, NotificationType, Recipient, Wording
from notifier.notifications import limits, storing
from notifier.notifications.data_check import Person
from notifier.notifications.digests import joining
from notifier.notifications.digests.rules import Rule
from notifier.notifications.plans import MAX_DAYS_AHEAD as MAX_DAYS_AHEAD
from notifier.notifications.plans import Plan, plan_for
from notifier.notifications.plans import Request as Request
from notifier.notifications.storing import Key
from notifier.sql import Statements

_TYPE_COLUMNS = ", ".join(str(field.column) for field in NotificationType._meta.fields)
SQL = Statements(__file__, type_columns=_TYPE_COLUMNS)

_TEST_LIFETIME = timedelta(hours=1)

# The limits of the types that have any, by their keys.
_Limits = dict[str, list[dict[str, Any]]]


class _Known(NamedTuple):
    """What is stored of the types and the people that requests name."""

    types: dict[str, NotificationType]
    people: dict[str, Person]
    limited: _Limits
    # The rules of the types that gather digests, by their keys.
    gathering: dict[str, Rule]


def accept(caller: Caller, requests: Sequence[Request]) -> list[str | Refusal]:
    """For each request, its `notificationId` or why it is refused."""
    if not requests:
        return []
    type_keys = {request.type for request in requests}
    known = _load(type_keys, {request.user_id for request in requests})
    types, people, limited, gathering = known
    plans = [_plan(request, known) for request in requests]

    # The usual request is one statement, and needs no transaction.
    is_usual = not (limited or gathering or any(r.to or r.attachments for r in requests))
    with nullcontext() if is_usual else transaction.atomic():
        if limited:
            plans = _within_limits(caller, plans, limited, people)
        newcomers = {p.request.user_id for p in plans if isinstance(p, Plan)} - people.keys()
        if newcomers:
            rows = [Recipient(user_id=user_id) for user_id in sorted(newcomers)]
            Recipient.objects.bulk_create(rows, ignore_conflicts=True)
            people |= _load(set(), newcomers).people
        keys = [
            Key(request.idempotency_key, people[request.user_id].id, types[request.type].id)
            if request.user_id in people and request.type in types
            else None
            for request in requests
        ]
        first_plans: dict[Key, Plan] = {}
        for key, plan in zip(keys, plans, strict=True):
            if key and isinstance(plan, Plan):
                first_plans.setdefault(key, plan)
        stored = joining.store(caller, first_plans)
    # Refused requests are looked up too: a repeat stays accepted after its `expiresAt` has passed.
    stored |= storing.find(caller, {key for key in keys if key} - stored.keys())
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
        plans[Key(request.idempotency_key, tester.pk, type.pk)] = plan
    stored = storing.store(None, plans)
    return [public_id(stored[key][0], key.recipient) for key in plans if key in stored]


def _plan(request: Request, known: _Known) -> Plan | Refusal:
    type, person = known.types.get(request.type), known.people.get(request.user_id)
    # What support sends again is a whole digest, and no event.
    rule = None if "resendOf" in (request.origin or {}) else known.gathering.get(request.type)
    try:
        if type and rule:
            return joining.plan_event(request, type, person, rule)
        return plan_for(request, type, person)
    except Refusal as refusal:
        return refusal


def _load(keys: set[str], user_ids: set[str]) -> _Known:
    [(types, people, options)] = SQL.rows(
        "types_and_people", keys=list(keys), user_ids=list(user_ids)
    )
    return _Known(
        {type.key: type for type in map(_type, types)},
        {user_id: Person(*person) for user_id, person in (people or {}).items()},
        {key: limits for key, (limits, _) in (options or {}).items() if limits},
        {key: Rule.of(digest) for key, (_, digest) in (options or {}).items() if digest},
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
    people |= _load(
        set(), {plan.request.user_id for plan in counted.values()} - people.keys()
    ).people
    keys = {
        place: Key(plan.request.idempotency_key, people[plan.request.user_id].id, plan.type.pk)
        for place, plan in counted.items()
        if plan.request.user_id in people
    }
    stored, seen, judged = storing.find(caller, set(keys.values())), set(), list(plans)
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


def _answer(request: Request, key: Key, notification: int, fingerprint: str) -> str | Refusal:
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
