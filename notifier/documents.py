"""Notifications and people as JSON, for the API, callbacks and exports alike."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from notifier import history, preferences, recipients, suppressions
from notifier.codes import AddressState, Channel
from notifier.history import Line, Record
from notifier.models import Address, Recipient

# What other apps hold about a person, by its name in their document.
USER_SECTIONS: dict[str, Callable[[Recipient], Any]] = {}


def moment(value: datetime | None) -> str | None:
    return value.astimezone(UTC).isoformat().replace("+00:00", "Z") if value else None


def notification(record: Record) -> dict[str, Any]:
    return {
        "notificationId": record.public_id,
        "userId": record.recipient.user_id,
        "type": record.notification.type.key,
        "status": record.status.code,
        "final": record.final,
        "createdAt": moment(record.notification.created_at),
        "deliveries": [
            _line(line)
            | {
                "attempts": line.delivery.attempts if line.delivery else 0,
                "provider": line.provider,
                "providerMessageId": line.delivery.message_id if line.delivery else None,
            }
            for line in record.lines
        ],
        **(record.notification.origin or {}),
    }


def history_lines(record: Record) -> list[dict[str, Any]]:
    head = {"notificationId": record.public_id, "type": record.notification.type.key}
    return [head | _line(line) | (record.notification.origin or {}) for line in record.lines]


def user(recipient: Recipient) -> dict[str, Any]:
    """Everything held about a person, apart from their notifications."""
    addresses = list(recipient.addresses.order_by("id"))
    in_use = {a.channel: a for a in addresses if a.state == AddressState.ACTIVE}
    document: dict[str, Any] = {"userId": recipient.user_id}
    for name, channel in recipients.ADDRESS_FIELDS.items():
        address = in_use.get(channel)
        document[name] = address.value if address else None
        document[f"{name}Verified"] = bool(address and address.verified)
    start, end = recipient.quiet_start, recipient.quiet_end
    by_digest = {suppressions.digest(a.value): a.value for a in addresses}
    return document | {
        "locale": recipient.locale or None,
        "timezone": recipient.timezone or None,
        "quietHours": {"start": f"{start:%H:%M}", "end": f"{end:%H:%M}"} if start and end else None,
        "attributes": recipient.attributes,
        "devices": [
            device(a)
            for a in addresses
            if a.channel == Channel.PUSH and a.state == AddressState.ACTIVE
        ],
        "otherAddresses": [
            {
                "channel": Channel(a.channel).code,
                "address": a.value,
                "state": AddressState(a.state).code,
            }
            for a in addresses
            if a.state != AddressState.ACTIVE
        ],
        "preferences": preferences_in_effect(recipient),
        "preferenceChanges": [
            {
                "type": change.type_key,
                "channel": Channel(change.channel).code,
                "enabled": change.enabled,
                "changedAt": moment(change.changed_at),
                "source": change.source,
            }
            for change in recipient.preference_changes.order_by("-id")
        ],
        "suppressions": [
            {"address": by_digest[s.digest], "cause": s.cause, "createdAt": moment(s.created_at)}
            for s in suppressions.covering(by_digest.values())
        ],
        "createdAt": moment(recipient.created_at),
        **{name: section(recipient) for name, section in USER_SECTIONS.items()},
    }


def export(recipient: Recipient) -> dict[str, Any]:
    """Everything held about a person, with their notifications and any data that is not secret."""
    notifications, before = [], None
    while ids := history.latest_ids(recipient, limit=1000, before=before):
        notifications += [
            notification(record) | {"data": None if record.is_secret else record.notification.data}
            for record in history.records(recipient, ids)
        ]
        before = ids[-1]
    return user(recipient) | {"notifications": notifications}


def device(address: Address) -> dict[str, Any]:
    return {
        "token": address.value,
        "platform": address.platform,
        "app": address.app or None,
        "registeredAt": moment(address.registered_at),
    }


def preferences_in_effect(recipient: Recipient) -> list[dict[str, Any]]:
    return [
        {"type": type.key, "channel": channel.code, "enabled": enabled, "mandatory": type.mandatory}
        for type, channel, enabled in preferences.in_effect(recipient)
    ]


def _line(line: Line) -> dict[str, Any]:
    return {
        "channel": line.channel.code,
        "status": line.status.code,
        "reason": line.reason.code if line.reason else None,
        "sentAt": moment(line.sent_at),
    }
