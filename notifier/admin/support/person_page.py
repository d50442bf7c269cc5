"""Gathers what a person's page shows."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

import phonenumbers
from django.contrib import admin
from django.contrib.auth.backends import ModelBackend
from django.http import HttpRequest

from notifier.admin import action_log
from notifier.admin.support import missed, resending, suppressed, timeline, triggered
from notifier.codes import AddressKind, AddressState
from notifier.models import Address, Notification, Recipient, RefusedRequests
from notifier.models.consent import any_channel_choices
from notifier.people import blocks, hashes, preferences, replies, suppressions

PAGE_SIZE = 20
LATEST_SHOWN = 20
# It redirects a person's login codes, so no ready group has it.
CHANGE_ADDRESS = "notifier.change_address"
_REFUSALS_SHOWN = 3
_COLLEAGUES_NAMED = 5
_ADDRESSES_SHOWN = 120


def context(request: HttpRequest, recipient: Recipient) -> dict[str, Any]:
    addresses = list(recipient.addresses.order_by("state", "-kind", "-id"))
    changes = list(recipient.preference_changes.order_by("id"))
    only, before = _number(request, "notification"), _number(request, "before")
    ids = [only] if only else timeline.newest_ids(recipient, limit=PAGE_SIZE + 1, before=before)
    entries = timeline.Timeline(recipient, ids[:PAGE_SIZE], addresses, changes).entries()
    notifications: Any = admin.site.get_model_admin(Notification)
    for entry in entries:
        name = "cancel" if resending.obstacle(entry.record) else "resend"
        entry.buttons = notifications.render_buttons(request, entry.record.notification, name)
    shown = _addresses(addresses)
    done = action_log.about_person(recipient.pk, (address.value for address in addresses))
    refused = RefusedRequests.objects.filter(recipient_id=recipient.pk)
    numbers = [address.value for address in addresses if address.kind == AddressKind.PHONE]
    asked = request.GET.get("why", "").replace("\0", "").strip()[:200]
    return {
        "person": recipient,
        "attributes": [_attribute(*item) for item in sorted(recipient.attributes.items())],
        "addresses": shown[:_ADDRESSES_SHOWN],
        "more_addresses": max(0, len(shown) - _ADDRESSES_SHOWN),
        "whom_to_ask": [] if request.user.has_perm(CHANGE_ADDRESS) else _address_changers(),
        "lift_warning": suppressed.WARNING,
        "channels": any_channel_choices(),
        "blocks": blocks.of_person(recipient),
        "replies": replies.from_numbers(numbers)[:LATEST_SHOWN],
        "preferences": _preferences(recipient),
        "changes": changes[::-1][:LATEST_SHOWN],
        "more_changes": max(0, len(changes) - LATEST_SHOWN),
        "entries": entries,
        "refused": refused.select_related("type").order_by("-last_at")[:_REFUSALS_SHOWN],
        "is_narrowed": bool(only or before),
        "only": only,
        "older": ids[PAGE_SIZE - 1] if len(ids) > PAGE_SIZE else None,
        "asked": asked,
        "answers": missed.explain(recipient, asked) if asked else [],
        "recent_sends": list(missed.recent().items()),
        "actions": done[:LATEST_SHOWN],
        **triggered.context(recipient),
    }


def _number(request: HttpRequest, name: str) -> int | None:
    text = request.GET.get(name, "")
    return int(text) if re.fullmatch(r"[0-9]{1,18}", text) else None


def _attribute(name: str, value: object) -> tuple[str, str, bool]:
    """Return an attribute's name, its value, and whether that is shown as JSON."""
    if isinstance(value, str) and value.strip():
        return name, value, False
    return name, json.dumps(value, ensure_ascii=False), True


def _address_changers() -> list[str]:
    """Return who may change an address. Those given the permission come before superusers."""
    able = ModelBackend().with_perm(CHANGE_ADDRESS).filter(is_staff=True)
    names = able.order_by("is_superuser", "username").values_list("username", flat=True)
    return list(names[:_COLLEAGUES_NAMED])


def _is_landline(address: Address) -> bool:
    """Return whether a number is a landline, where the country's numbering plan shows that."""
    with suppress(phonenumbers.NumberParseException):
        if address.kind == AddressKind.PHONE:
            kind = phonenumbers.number_type(phonenumbers.parse(address.value))
            return kind == phonenumbers.PhoneNumberType.FIXED_LINE
    return False


def _addresses(addresses: Sequence[Address]) -> list[dict[str, Any]]:
    """Describe each distinct address.

    A number given for many single messages has a row for each.
    """
    distinct: dict[str, Address] = {}
    for address in addresses:
        distinct.setdefault(hashes.of_address(address.value), address)
    covering = list(suppressions.covering(address.value for address in distinct.values()))
    return [
        {
            "address": address,
            "text": timeline.shorten(address),
            "is_active": address.state == AddressState.ACTIVE,
            "is_landline": _is_landline(address),
            "is_number": address.kind == AddressKind.PHONE,
            "is_device": address.kind == AddressKind.DEVICE,
            "suppressions": [
                (s, suppressed.what_it_stops(s)) for s in covering if s.digest == digest
            ],
        }
        for digest, address in distinct.items()
    ]


def _preferences(recipient: Recipient) -> list[tuple[Any, list[Any]]]:
    """Return each type, with the person's choice on each of its channels."""
    by_type = groupby(preferences.Stored(recipient).in_effect(), key=lambda value: value.type)
    return [(type, list(values)) for type, values in by_type]
