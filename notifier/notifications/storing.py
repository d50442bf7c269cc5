"""Stores planned notifications with their pending rows, and wakes workers."""

import json
from datetime import UTC, datetime
from typing import Any, NamedTuple

from django.utils import timezone

from notifier import channels, pending
from notifier.codes import AddressState
from notifier.models import Address, Caller
from notifier.notifications import attachments
from notifier.notifications.plans import Plan, Request, pending_rows
from notifier.runtime import waking
from notifier.sql import Statements

SQL = Statements(__file__, insert_pending=pending.INSERT_FIRST_ROWS)


class Key(NamedTuple):
    idempotency_key: str
    recipient: int
    type: int


class StoredRequest(NamedTuple):
    id: int
    fingerprint: str
    # None for a digest item, whose time is its digest's.
    send_at: datetime | None


Stored = dict[Key, StoredRequest]


def store(caller: Caller | None, plans: dict[Key, Plan]) -> Stored:
    """Insert the notifications that are new. The unique index decides any race."""
    if not plans:
        return {}
    work = {key: pending_rows(plan) for key, plan in plans.items()}
    rows = [
        key._asdict()
        | {
            "work": work[key],
            "stream": pending.stream_of(caller.pk if caller else None, key.type),
            "metadata": plan.request.metadata,
            "traceparent": plan.request.traceparent,
            "locale": plan.request.locale,
            "attachment_bytes": attachments.size(plan.request.attachments),
            "fingerprint": plan.request.fingerprint,
            "template_version": plan.template_version,
            "origin": plan.request.origin,
            "kind": plan.kind,
            "secret": plan.type.secret,
            "channels": plan.channels,
            "data": plan.request.data,
            "day": plan.send_at.astimezone(UTC).date().isoformat(),
            "send_at": plan.send_at,
            "expires_at": plan.expires_at,
        }
        # In key order, so that two overlapping batches cannot deadlock.
        for key, plan in sorted(plans.items())
    ]
    text = json.dumps(rows, default=datetime.isoformat)
    inserted = _by_key(SQL.rows("insert", caller=caller.pk if caller else None, rows=text))
    for key, (notification, *_) in inserted.items():
        _use_one_off_addresses(plans[key].request, notification, key.recipient)
        attachments.store(notification, plans[key].request.attachments)
    now = timezone.now()
    waking.wake(row["queue"] for key in inserted for row in work[key] if row["due_at"] <= now)
    return inserted


def _use_one_off_addresses(request: Request, notification: int, recipient: int) -> None:
    for channel, value in request.to.items():
        kind = channels.spec_for(channel).address_kind or 0
        address = Address.objects.create(
            recipient_id=recipient, kind=kind, value=value, state=AddressState.ONE_OFF
        )
        sharing = [spec.channel for spec in channels.ALL if spec.address_kind == kind]
        pending.set_address(notification, sharing, address.pk)


def find(caller: Caller, keys: set[Key]) -> Stored:
    if not keys:
        return {}
    rows = json.dumps([key._asdict() for key in keys])
    return _by_key(SQL.rows("find", caller=caller.pk, rows=rows))


def _by_key(rows: list[tuple[Any, ...]]) -> Stored:
    return {Key(*row[3:]): StoredRequest(*row[:3]) for row in rows}
