"""Accepts a broadcast: checks it, and starts a fan-out for each of its type's channels."""

import json
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from hashlib import sha256
from typing import Any

from django.db import IntegrityError, transaction
from django.utils import timezone

from campaigns.broadcasts import audience, checks
from campaigns.lists import rows
from campaigns.lists.models import RecipientList
from campaigns.models import Broadcast
from campaigns.targeting import entrants
from notifier.codes import Channel
from notifier.errors import Invalid, Refusal
from notifier.fanout import control
from notifier.imports.loading import ids
from notifier.models import Caller, NotificationType
from notifier.sql import Statements

SQL = Statements(__file__)

# Retention keeps all of a day's deliveries until that day's broadcasts have expired.
MAX_DAYS_AHEAD = 30


@dataclass(frozen=True)
class Request:
    """A caller's request. It has one of `topics`, `list_key` and `match_key`."""

    type: str
    idempotency_key: str
    data: dict[str, Any] = field(default_factory=dict)
    topics: list[str] = field(default_factory=list)
    list_key: str = ""
    match_key: str = ""
    excluded_user_ids: list[str] = field(default_factory=list)
    expires_at: datetime | None = None
    traceparent: str | None = None

    @property
    def fingerprint(self) -> str:
        """Hash the request, without its expiry and trace, which a retry may compute afresh."""
        whom = [sorted(self.topics), self.list_key, self.match_key, sorted(self.excluded_user_ids)]
        content = json.dumps([self.type, self.data, *whom], sort_keys=True)
        return sha256(content.encode()).hexdigest()[:32]


def accept(caller: Caller, request: Request) -> Broadcast:
    """Start a broadcast, or return the one that this request has started before."""
    try:
        return _start(caller, request)
    except (IntegrityError, Refusal):
        # The unique key settles a race. A refusal is looked up too, since a repeat stays accepted
        # after its time has passed, its list is gone or its type has changed.
        same_key = Broadcast.objects.filter(caller=caller, idempotency_key=request.idempotency_key)
        if (earlier := same_key.first()) is None:
            raise
    if earlier.fingerprint != request.fingerprint:
        detail = "This key was already used for a broadcast that differed."
        raise Refusal("idempotency_conflict", detail, field="idempotencyKey")
    return earlier


@transaction.atomic
def _start(caller: Caller, request: Request) -> Broadcast:
    type = _type(request.type)
    expires_at = _expiry(request, type)
    saved = _lock_list(request.list_key) if request.list_key else None
    if request.match_key:
        entrants.get(request.match_key, field="matchId")
    if saved and checks.uses_rows(type, saved):
        checks.check_data_and_row(type, request.data, saved)
        variable_names = [rows.VARIABLE]
    else:
        checks.check_data(type, request.data)
        variable_names = []

    broadcast = Broadcast(
        pk=SQL.column("next_id")[0],
        caller=caller,
        idempotency_key=request.idempotency_key,
        fingerprint=request.fingerprint,
        topics=request.topics,
        list_key=request.list_key,
        match_key=request.match_key,
    )
    first, *others = map(Channel, type.channels)
    broadcast.notification = notification = control.create_notification(
        type,
        first,
        more_channels=others,
        expires_at=expires_at,
        origin={Broadcast.ORIGIN: broadcast.public_id},
        data=request.data,
        variable_names=variable_names,
        idempotency_key=request.idempotency_key,
        traceparent=request.traceparent,
    )
    broadcast.save(force_insert=True)

    excluded = ids.find(request.excluded_user_ids) if request.excluded_user_ids else []
    parameters = audience.Parameters(
        topics=request.topics,
        list_id=saved.pk if saved else None,
        match_key=request.match_key or None,
        excluded=[recipient for recipient in excluded if recipient],
    )
    for channel in notification.channels:
        # By this machine's clock its start could lie ahead of the database's, and wait for a tick.
        now = notification.created_at
        control.start(
            notification, audience.NAME, parameters, channel=channel, starts_at=now, at_once=True
        )
    return broadcast


def _type(key: str) -> NotificationType:
    try:
        type = NotificationType.objects.get(key=key)
    except NotificationType.DoesNotExist:
        raise Refusal("unknown_type", "No type has this key.", field="type") from None
    checks.check_type(type)
    return type


def _expiry(request: Request, type: NotificationType) -> datetime:
    now = timezone.now()
    if request.expires_at is None:
        return now + timedelta(seconds=type.ttl_seconds)
    if not now < request.expires_at <= now + timedelta(MAX_DAYS_AHEAD):
        raise Invalid("expiresAt", f"Must be in the future, and within {MAX_DAYS_AHEAD} days.")
    return request.expires_at


def _lock_list(key: str) -> RecipientList:
    for saved in RecipientList.objects.raw(SQL.text["lock_list"], {"key": key}):
        return saved
    raise Refusal("unknown_list", "No list has this id.", field="listId")
