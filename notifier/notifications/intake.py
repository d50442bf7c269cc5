"""Accepts notifications: checks each request, has it stored, and answers it."""

from collections.abc import Sequence
from contextlib import nullcontext
from datetime import timedelta
from typing import Any
from uuid import uuid4

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from notifier.codes import Channel, NotificationKind
from notifier.delivery_keys import public_id
from notifier.errors import Refusal
from notifier.models import Caller, NotificationType, Recipient, TemplateVersion
from notifier.notifications import limits, loading, refused, storing
from notifier.notifications.data_check import Person
from notifier.notifications.digests import joining
from notifier.notifications.digests.rules import Rule
from notifier.notifications.plans import Plan, Request, plan_for
from notifier.notifications.storing import Key
from notifier.people import recipients
from notifier.sql import Statements

SQL = Statements(__file__)

# A caller that retries may compute `sendAt` afresh.
_SAME_TIME = timedelta(minutes=1)
_TEST_LIFETIME = timedelta(hours=1)

# Each type's priority when this process last read it, by which the site picks a thread.
PRIORITIES: dict[str, int] = {}


def accept(caller: Caller, requests: Sequence[Request]) -> list[str | Refusal]:
    """Accept requests, and return each one's `notificationId` or why it is refused."""
    if not requests:
        return []
    types, people = _load({r.type for r in requests}, {r.user_id for r in requests})
    PRIORITIES.update((key, type.priority) for key, type in types.items())
    plans = [_plan(r, types.get(r.type), people.get(r.user_id)) for r in requests]
    limited = any(type.limits for type in types.values())
    gathering = any(type.digest for type in types.values())
    # The usual request is one statement, and needs no transaction.
    is_usual = not (limited or gathering or any(r.to or r.attachments for r in requests))
    with nullcontext() if is_usual else transaction.atomic():
        counters = _apply_limits(caller, plans, people, gathering) if limited else None
        newcomers = {p.request.user_id for p in plans if isinstance(p, Plan)} - people.keys()
        if newcomers:
            rows = [Recipient(user_id=user_id) for user_id in sorted(newcomers)]
            Recipient.objects.bulk_create(rows, ignore_conflicts=True)
            people |= _load(set(), newcomers)[1]
            recipients.restore_opt_outs({u: people[u].id for u in newcomers & people.keys()})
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
        if counters:
            counters.save({place for place, key in enumerate(keys) if key in stored})
    # Refused requests are looked up too: a repeat stays accepted after its `expiresAt` has passed.
    stored |= storing.find(caller, {key for key in keys if key} - stored.keys())
    return [
        _answer(request, key, stored[key]) if key in stored else _refusal(plan)
        for request, key, plan in zip(requests, keys, plans, strict=True)
    ]


def accept_test(
    type: NotificationType,
    template_version: TemplateVersion,
    channel: Channel,
    testers: Sequence[Recipient],
    *,
    origin: dict[str, str],
    data: dict[int, dict[str, Any]] | None = None,
    locale: str = "",
) -> list[str]:
    """Send a template version to a few people now, and return their `notificationId`s.

    `data` has each one's variables, by recipient id. `locale` stands in for their own.
    """
    now, plans = timezone.now(), {}
    expires_at = now + _TEST_LIFETIME
    for tester in testers:
        own = data[tester.pk] if data else {}
        request = Request(tester.user_id, type.key, uuid4().hex, own, locale=locale, origin=origin)
        plan = Plan(
            request,
            type,
            [channel],
            None,
            now,
            expires_at,
            NotificationKind.TEST,
            template_version.pk,
        )
        plans[Key(request.idempotency_key, tester.pk, type.pk)] = plan
    stored = storing.store(None, plans)
    return [public_id(stored[key][0], key.recipient) for key in plans if key in stored]


def _plan(request: Request, type: NotificationType | None, person: Person | None) -> Plan | Refusal:
    try:
        # What support sends again is a whole digest, and joins no other.
        if type and type.digest and request.kind != NotificationKind.RESEND:
            return joining.plan_item(request, type, person, Rule.from_option(type.digest))
        return plan_for(request, type, person)
    except Refusal as refusal:
        return refusal


def _load(
    keys: set[str], user_ids: set[str]
) -> tuple[dict[str, NotificationType], dict[str, Person]]:
    """Return the types by their keys, and the people by their user ids."""
    [(types, people)] = SQL.rows("types_and_people", keys=list(keys), user_ids=list(user_ids))
    return (
        {type.key: type for type in map(loading.type_from_json, types)},
        {user_id: Person(*person) for user_id, person in (people or {}).items()},
    )


def _apply_limits(
    caller: Caller, plans: list[Plan | Refusal], people: dict[str, Person], gathering: bool
) -> limits.Counters:
    """Count the requests that are new, and replace the plans of those that are over a limit."""
    counted = {
        place: plan
        for place, plan in enumerate(plans)
        if isinstance(plan, Plan) and plan.type.limits
    }
    counters = limits.Counters(
        {
            place: limits.uses(plan, people.get(plan.request.user_id))
            for place, plan in counted.items()
        }
    )
    # With room for all, it is enough to learn from storing them which were repeats.
    repeats = set() if counters.has_room and not gathering else _repeats(caller, counted, people)
    seen, refusals = set(), []
    for place, plan in counted.items():
        name = (plan.request.idempotency_key, plan.request.user_id, plan.type.pk)
        if place in repeats or name in seen:
            continue
        if full := counters.take(place):
            plans[place] = counters.refusal(full)
            person = people.get(plan.request.user_id)
            refusals.append((plan.type.pk, person.id if person else 0, full))
        else:
            seen.add(name)
    refused.note(refusals)
    return counters


def _repeats(caller: Caller, plans: dict[int, Plan], people: dict[str, Person]) -> set[int]:
    """Return the places of the requests that are stored already."""
    # Read again under the counters' locks: a twin of a request may just have been stored.
    if unknown := {plan.request.user_id for plan in plans.values()} - people.keys():
        people |= _load(set(), unknown)[1]
    keys = {
        place: Key(plan.request.idempotency_key, people[plan.request.user_id].id, plan.type.pk)
        for place, plan in plans.items()
        if plan.request.user_id in people
    }
    stored = storing.find(caller, set(keys.values()))
    return {place for place, key in keys.items() if key in stored}


def _answer(request: Request, key: Key, stored: storing.StoredRequest) -> str | Refusal:
    under_old_keys = map(request.fingerprint_under, settings.SECRET_KEY_FALLBACKS)
    is_same = stored.fingerprint == request.fingerprint or stored.fingerprint in under_old_keys
    if is_same and _has_same_time(request, stored):
        return public_id(stored.id, key.recipient)
    return Refusal(
        "idempotency_conflict",
        "This key was already used, for this user and type, in a request that differed.",
        field="idempotencyKey",
    )


def _has_same_time(request: Request, stored: storing.StoredRequest) -> bool:
    """Compare `sendAt`. Any time that has passed means "now"."""
    if stored.send_at is None:
        return True
    now = request.arrived_at
    return abs(max(request.send_at or now, now) - max(stored.send_at, now)) <= _SAME_TIME


def _refusal(plan: Plan | Refusal) -> Refusal:
    if isinstance(plan, Refusal):
        return plan
    return Refusal("unknown_user", "This user has just been erased.", field="userId")
