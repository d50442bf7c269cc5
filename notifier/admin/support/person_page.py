"""Gathers what a person's page shows."""

import re
from collections.abc import Sequence
from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from notifier import channels
from notifier.admin import action_log
from notifier.admin.support import missed, resending, suppressed, timeline
from notifier.codes import AddressState, Channel
from notifier.models import Address, Notification, Recipient
from notifier.people import preferences, suppressions

PAGE_SIZE = 20
_LATEST_SHOWN = 20
_ADDRESSES_SHOWN = 120


def context(request: HttpRequest, recipient: Recipient) -> dict[str, Any]:
    addresses = list(recipient.addresses.order_by("state", "-channel", "-id"))
    changes = list(recipient.preference_changes.order_by("id"))
    only, before = _number(request, "notification"), _number(request, "before")
    ids = [only] if only else timeline.newest_ids(recipient, limit=PAGE_SIZE + 1, before=before)
    entries = timeline.Timeline(recipient, ids[:PAGE_SIZE], addresses, changes).entries()
    notifications: Any = admin.site.get_model_admin(Notification)
    for entry in entries:
        if not resending.obstacle(entry.record):
            entry.buttons = notifications.render_buttons(
                request, entry.record.notification, "resend"
            )
    shown = _addresses(addresses)
    asked = request.GET.get("why", "").replace("\0", "").strip()
    return {
        "person": recipient,
        "attributes": sorted(recipient.attributes.items()),
        "addresses": shown[:_ADDRESSES_SHOWN],
        "more_addresses": max(0, len(shown) - _ADDRESSES_SHOWN),
        "lift_warning": suppressed.WARNING,
        "channels": list(Channel),
        "preferences": _preferences(recipient),
        "changes": changes[::-1],
        "entries": entries,
        "is_narrowed": bool(only or before),
        "only": only,
        "older": ids[PAGE_SIZE - 1] if len(ids) > PAGE_SIZE else None,
        "asked": asked,
        "answers": missed.explain(recipient, asked) if asked else [],
        "recent_sends": list(missed.recent().items()),
        "actions": action_log.about_person(recipient.pk, (a.value for a in addresses))[
            :_LATEST_SHOWN
        ],
    }


def _number(request: HttpRequest, name: str) -> int | None:
    text = request.GET.get(name, "")
    return int(text) if re.fullmatch(r"[0-9]{1,18}", text) else None


def _addresses(addresses: Sequence[Address]) -> list[dict[str, Any]]:
    """Each once: a number that was given for many single messages has a row for each."""
    distinct: dict[str, Address] = {}
    for address in addresses:
        distinct.setdefault(suppressions.digest(address.value), address)
    covering = list(suppressions.covering(address.value for address in distinct.values()))
    return [
        {
            "address": address,
            "text": timeline.shorten(address),
            "is_active": address.state == AddressState.ACTIVE,
            "is_device": channels.of(address.channel).has_devices,
            "suppressions": [
                (s, suppressed.what_it_stops(s)) for s in covering if s.digest == digest
            ],
        }
        for digest, address in distinct.items()
    ]


def _preferences(recipient: Recipient) -> list[tuple[Any, list[Any]]]:
    """A row for each type, with its value on each channel, or None where it has none."""
    by_type: dict[Any, dict[Channel, Any]] = {}
    for value in preferences.in_effect(recipient):
        by_type.setdefault(value.type, dict.fromkeys(Channel))[value.channel] = value
    return [(type, list(values.values())) for type, values in by_type.items()]
