"""Intake for a digest type: puts each item in an open digest, or opens one for it."""

import json
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from hashlib import sha256
from uuid import UUID, uuid4
from zoneinfo import ZoneInfo

from django.conf import settings

from notifier.codes import Channel, NotificationKind, Reason
from notifier.errors import Invalid, Refusal
from notifier.models import Caller, Digest, DigestItem, NotificationType
from notifier.notifications import finalizing, storing
from notifier.notifications.data_check import Person
from notifier.notifications.digests import texts
from notifier.notifications.digests.rules import Rule
from notifier.notifications.plans import Plan, Request, plan_for
from notifier.notifications.storing import Key, Stored
from notifier.sql import Statements

SQL = Statements(__file__)

# Groups share this many advisory locks, so that no load can fill PostgreSQL's table of locks.
_LOCKS = 1024


@dataclass(kw_only=True)
class ItemPlan(Plan):
    rule: Rule
    person: Person
    group: UUID


@dataclass(eq=False)
class _Open:
    """A digest that can be joined. It has no id until it is stored."""

    closes_at: datetime
    template_version: int | None
    max_items: int
    id: int = 0


def plan_item(
    request: Request, type: NotificationType, person: Person | None, rule: Rule
) -> ItemPlan:
    """Plan a request as a digest item, or raise a `Refusal`."""
    if request.to:
        raise Invalid("to", "This type gathers digests, which go to the user's own addresses.")
    if request.attachments:
        raise Invalid("attachments", "This type gathers digests, which carry no files.")
    plan = plan_for(request, type, person, partial(texts.check_item, max_items=rule.max_items))
    assert person is not None
    key = rule.key, rule.key_in(request.data)
    shared = person.id, type.pk, key, plan.channels, plan.fallback, request.locale
    group = UUID(bytes=sha256(json.dumps(shared).encode()).digest()[:16])
    plan.kind = NotificationKind.DIGEST_ITEM
    return ItemPlan(**vars(plan), rule=rule, person=person, group=group)


def store(caller: Caller, plans: dict[Key, Plan]) -> Stored:
    """Store plans as `storing.store` does, and add items to their digests.

    Items need a transaction.
    """
    items = {key: plan for key, plan in plans.items() if isinstance(plan, ItemPlan)}
    if not items:
        return storing.store(caller, plans)
    SQL.run("take_turns", locks=sorted({item.group.int % _LOCKS for item in items.values()}))
    [(now, zones)] = SQL.rows("hold_people", recipients=sorted({key.recipient for key in plans}))
    # Neither a repeat nor someone who has just been erased may open a digest.
    repeats = storing.find(caller, set(items))
    new = {k: e for k, e in items.items() if k not in repeats and str(k.recipient) in zones}
    digests = _place(new, now, zones)
    others = {key: plan for key, plan in plans.items() if key not in items}
    stored = storing.store(caller, others | {k: _due_with(digests[k], e) for k, e in new.items()})
    links = [_link(stored[key][0], new[key], digests[key]) for key in new if key in stored]
    DigestItem.objects.bulk_create(links)
    finalizing.finish([link.notification_id for link in links if link.left_out])
    return stored | repeats


def _link(notification: int, item: ItemPlan, digest: _Open) -> DigestItem:
    """Tie an item to its digest. One that would expire before the closing is left out at once."""
    expires_at = item.request.expires_at
    left_out = Reason.EXPIRED if expires_at and expires_at <= digest.closes_at else Reason.NONE
    return DigestItem(notification_id=notification, digest_id=digest.id, left_out=left_out)


def _place(items: dict[Key, ItemPlan], now: datetime, zones: dict[str, str]) -> dict[Key, _Open]:
    """Find or open each item's digest, and lock it.

    That is the first to close, of those that would not delay the item.
    """
    by_group: defaultdict[UUID, list[_Open]] = defaultdict(list)
    groups = list({item.group for item in items.values()})
    for group, *row in SQL.rows("lock_open", groups=groups, now=now):
        by_group[group].append(_Open(*row))
    placed: dict[Key, _Open] = {}
    opened: dict[Key, tuple[_Open, ItemPlan]] = {}
    for key, item in items.items():
        since = max(now, item.request.send_at or now)
        zone = ZoneInfo(zones[str(key.recipient)] or settings.TIME_ZONE)
        latest = item.rule.closing_after(since, zone)
        limit = latest
        if since > now and item.rule.window_seconds:
            # An item for a later time in this one's window may have come first.
            limit += timedelta(seconds=item.rule.window_seconds, microseconds=-1)
            if item.request.expires_at and item.request.expires_at <= limit:
                limit = latest
        in_time = [digest for digest in by_group[item.group] if since < digest.closes_at <= limit]
        in_time.sort(key=lambda digest: digest.closes_at)
        digest = next((digest for digest in in_time if _suits(digest, item)), None)
        if digest is None:
            digest = _Open(latest, item.type.template_version_id, item.rule.max_items)
            by_group[item.group].append(digest)
            opened[key._replace(idempotency_key=f"digest-{uuid4().hex}")] = digest, item
        placed[key] = digest
    _open(opened)
    return placed


def _suits(digest: _Open, item: ItemPlan) -> bool:
    """Return whether an item fits the templates that its digest opened with.

    Every item must, so that those templates can always be sent.
    """
    if digest.template_version == item.type.template_version_id:
        return True
    try:
        for channel in filter(None, [*item.channels, item.fallback]):
            texts.check_item(
                item.type,
                Channel(channel),
                item.request.data,
                item.person,
                locale=item.request.locale,
                channel_field="type",
                max_items=digest.max_items,
                template_version=digest.template_version,
            )
    except Refusal:
        return False
    return True


def _open(opened: dict[Key, tuple[_Open, ItemPlan]]) -> None:
    """Store new digests. They have no caller, since any caller's items may join them."""
    plans = {}
    for key, (digest, first) in opened.items():
        asked = first.request
        request = Request(asked.user_id, asked.type, key.idempotency_key, locale=asked.locale)
        plan = replace(first, request=request, kind=NotificationKind.OPEN_DIGEST)
        plans[key] = _due_with(digest, plan)
    for key, (notification, *_) in storing.store(None, plans).items():
        opened[key][0].id = notification
    Digest.objects.bulk_create(
        Digest(
            pk=digest.id, group=first.group, closes_at=digest.closes_at, max_items=digest.max_items
        )
        for digest, first in opened.values()
    )


def _due_with(digest: _Open, plan: Plan) -> Plan:
    """Schedule a plan for its digest's closing.

    Its lifetime starts then, or weekly items would expire.
    """
    usual_expiry = digest.closes_at + timedelta(seconds=plan.type.ttl_seconds)
    return replace(
        plan, send_at=digest.closes_at, expires_at=plan.request.expires_at or usual_expiry
    )
