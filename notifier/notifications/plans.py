"""Turns a request into a plan: the channels and times that follow from its type."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from hashlib import sha256
from typing import Any

from django.conf import settings
from django.utils import timezone
from django.utils.crypto import salted_hmac

from notifier import accounts
from notifier.channels import TO_PHONES, spec_for
from notifier.codes import Channel, NotificationKind, PendingKind, Priority
from notifier.errors import Invalid, Refusal
from notifier.models import NotificationType
from notifier.notifications import attachments, data_check
from notifier.notifications.data_check import Person
from notifier.providers.base import Attachment
from notifier.runtime.pools import queue_for
from notifier.templating import notification_types

MAX_DAYS_AHEAD = 366
# How long a code with no fallback stays open for a receipt that may send it by another account.
_RECEIPT_WAIT = timedelta(seconds=15)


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
    attachments: tuple[Attachment, ...] = ()
    metadata: dict[str, Any] | None = None
    traceparent: str | None = None
    kind: NotificationKind = NotificationKind.SINGLE
    # What history shows of where it came from, such as `resendOf`.
    origin: dict[str, str] | None = None
    # When it reached the site. Its lifetime and its latency count from then.
    arrived_at: datetime = field(default_factory=timezone.now)

    def address_on(self, channel: int) -> str:
        """Return the address in `to` that this channel can use, if any."""
        kind = spec_for(channel).address_kind
        return next((value for c, value in self.to.items() if spec_for(c).address_kind == kind), "")

    @cached_property
    def fingerprint(self) -> str:
        return self.fingerprint_under(settings.SECRET_KEY)

    def fingerprint_under(self, secret: str) -> str:
        """Hash the request's content.

        The hash is keyed, because a plain hash of a six-digit code gives it away.

        The times, metadata and trace are left out: a caller that retries may compute them afresh.
        """
        parts: list[Any] = [self.data, self.channels, self.to]
        # Only when given, so that a request without them keeps the fingerprint that is stored.
        if self.locale or self.attachments:
            files = [
                (*file[:2], sha256(file.content).hexdigest(), *filter(None, [file.content_id]))
                for file in self.attachments
            ]
            parts += [self.locale, files]
        content = json.dumps(parts, sort_keys=True)
        return salted_hmac("intake", content, secret, algorithm="sha256").hexdigest()[:32]


@dataclass
class Plan:
    request: Request
    type: NotificationType
    channels: list[int]
    fallback: int | None
    send_at: datetime
    expires_at: datetime
    kind: NotificationKind
    template_version: int | None


def plan_for(
    request: Request,
    type: NotificationType | None,
    person: Person | None,
    check_data: Callable[..., None] = data_check.check,
) -> Plan:
    """Plan a request, or raise a `Refusal` if it cannot be sent."""
    if type is None:
        raise Refusal("unknown_type", "No type has this key.", field="type")
    if person is None and not request.to:
        raise Refusal("unknown_user", "No user has this id.", field="userId")
    now = request.arrived_at
    if request.send_at and request.send_at > now + timedelta(MAX_DAYS_AHEAD):
        raise Invalid("sendAt", f"Must be within {MAX_DAYS_AHEAD} days.")
    send_at = max(now, request.send_at or now)
    expires_at = request.expires_at or send_at + timedelta(seconds=type.ttl_seconds)
    if expires_at <= send_at:
        raise Invalid("expiresAt", "Must be in the future, and after sendAt.")

    channels: list[int] = list(request.channels or type.channels)
    fallback = None if type.fallback_channel in channels else type.fallback_channel
    if request.to:
        channels = _channels_for_addresses(request, type, channels)
        # A code that proves one address must not arrive at one that the request did not give.
        if fallback and (fallback in channels or not request.address_on(fallback)):
            fallback = None
    if request.attachments and attachments.CHANNEL not in (*channels, fallback):
        raise Invalid("attachments", "Only mail can carry them, and this does not go by email.")
    channel_field = "channels" if request.channels else "to" if request.to else "type"
    notification_types.check_secrecy(type.secret, channels, channel_field)
    for channel in [*channels, fallback] if fallback else channels:
        check_data(
            type,
            Channel(channel),
            request.data,
            person,
            locale=request.locale,
            channel_field=channel_field,
        )
    return Plan(
        request,
        type,
        channels,
        fallback,
        send_at,
        expires_at,
        request.kind,
        type.template_version_id,
    )


def _channels_for_addresses(
    request: Request, type: NotificationType, channels: list[int]
) -> list[int]:
    """Return the channels of a request that has `to`."""
    given = list(filter(request.address_on, channels))
    if not request.channels:
        channels = given = given or [*request.to]
    if given and type.channel_mode == NotificationType.ChannelMode.FIRST:
        # The next channel is tried with the same address, which must suit it.
        return [c for c in given if request.address_on(c) == request.address_on(given[0])]
    return channels


def pending_rows(plan: Plan) -> list[dict[str, Any]]:
    if plan.kind == NotificationKind.DIGEST_ITEM:
        return []
    only_first = plan.type.channel_mode == NotificationType.ChannelMode.FIRST
    due = dict.fromkeys(plan.channels[:1] if only_first else plan.channels, plan.send_at)
    rows = [(channel, due_at, PendingKind.SEND) for channel, due_at in due.items()]
    if plan.fallback:
        wait = timedelta(seconds=plan.type.fallback_after_seconds or 0)
        rows.append(
            (plan.fallback, min(plan.send_at + wait, plan.expires_at), PendingKind.FALLBACK)
        )
    elif channel := _channel_with_second_account(plan):
        until = min(plan.send_at + _RECEIPT_WAIT, plan.expires_at)
        rows.append((channel, until, PendingKind.RECEIPT_WAIT))
    return [
        {
            "channel": channel,
            "queue": queue_for(plan.type.priority, channel),
            "due_at": due_at,
            "kind": kind,
        }
        for channel, due_at, kind in rows
    ]


def _channel_with_second_account(plan: Plan) -> int | None:
    """Return the channel on which a receipt may yet send a code by another account, if any."""
    if not (plan.type.secret and plan.type.priority == Priority.CRITICAL):
        return None
    for channel in (channel for channel in plan.channels if channel in TO_PHONES):
        route = accounts.carrying_to(channel, Priority.CRITICAL, plan.request.address_on(channel))
        if len(route) > 1 and any(account.settings.receipts for account in route):
            return channel
    return None
