"""Keeps what is known about a person: their fields, addresses and devices."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet

from notifier.accounts import web_push
from notifier.channels import ADDRESS_FIELDS, push
from notifier.codes import AddressKind, AddressState
from notifier.errors import Invalid
from notifier.models import Address, Recipient
from notifier.people import blocks, erasures, hashes, preferences
from notifier.people.locking import lock as lock
from notifier.people.locking import unknown_user
from notifier.sql import Statements
from notifier.validation import values

SQL = Statements(__file__)

MAX_DEVICES = 100
MAX_ATTRIBUTES_BYTES = 16_384
ATTRIBUTES_TOO_LARGE = f"Together they may take {MAX_ATTRIBUTES_BYTES:,} bytes."


def get(user_id: str) -> Recipient:
    try:
        return Recipient.objects.get(user_id=user_id)
    except Recipient.DoesNotExist:
        raise unknown_user() from None


@transaction.atomic
def save(user_id: str, changes: Mapping[str, Any]) -> Recipient:
    """Create a person, or update the fields given, named as in the API. None clears one."""
    locking = Recipient.objects.select_for_update(no_key=True)
    recipient, is_new = locking.get_or_create(user_id=user_id)
    if is_new:
        restore_opt_outs({user_id: recipient.pk})
    for name in ("locale", "timezone"):
        if name in changes:
            setattr(recipient, name, changes[name] or "")
    if "quietHours" in changes:
        hours = changes["quietHours"] or {}
        recipient.quiet_start, recipient.quiet_end = hours.get("start"), hours.get("end")
    if "attributes" in changes:
        recipient.attributes = _merge(recipient.attributes, changes["attributes"])
    recipient.save()
    for name in ADDRESS_FIELDS:
        _save_address(recipient, name, changes)
    return recipient


def restore_opt_outs(newcomers: Mapping[str, int]) -> None:
    """Give new people the opt-outs and blocks that an erasure or a file has left for their id.

    Call it in the transaction that creates them, with their recipient ids by user id.
    """
    if newcomers:
        digests = ",".join(map(hashes.of_user_id, newcomers))
        SQL.run("restore_opt_outs", digests=digests, recipients=list(newcomers.values()))


def cover_new_addresses(gained: Sequence[hashes.Gained]) -> None:
    """Make locked people's blocks and opt-outs hold for the addresses that they have just got."""
    if gained:
        blocks.extend(gained)
        preferences.extend(gained)


@transaction.atomic
def register_device(
    recipient: Recipient, token: str, platform: str, app: str = "", keys: bytes | None = None
) -> Address:
    """Give a token to this person, whoever had it before, and revive it if it was dead.

    For Web Push the token is the subscription's endpoint, and `keys` replace any that it had.
    """
    if platform == push.WEB_PUSH:
        try:
            web_push.check_endpoint(token, app)
        except ValueError as error:
            raise Invalid("subscription", str(error)) from None
    lock(recipient)
    token = values.device_token(token, platform)
    device = {"recipient": recipient.pk, "token": token, "platform": platform, "app": app}
    while True:
        devices().filter(value=token).exclude(recipient=recipient).update(
            state=AddressState.REMOVED
        )
        # Nothing comes back if someone else has registered it meanwhile.
        if saved := SQL.column("register_device", keys=keys, **device):
            retire_oldest_devices([recipient.pk])
            return Address.objects.get(pk=saved[0])


def remove_device(recipient: Recipient, token: str) -> None:
    named = Q(value=token) | Q(platform="apns", value=values.device_token(token, "apns"))
    devices().filter(named, recipient=recipient).update(state=AddressState.REMOVED)


def devices() -> QuerySet[Address]:
    return Address.objects.filter(
        kind=AddressKind.DEVICE, state__in=[AddressState.ACTIVE, AddressState.DEAD]
    )


def retire_oldest_devices(recipient_ids: list[int]) -> None:
    """Remove all but the newest `MAX_DEVICES` devices of these locked people."""
    SQL.run("retire_oldest_devices", recipients=recipient_ids, kept=MAX_DEVICES)


@transaction.atomic
def erase(recipient: Recipient) -> None:
    """Remove a person. Opt-outs and blocks stay as hashes, and deliveries as anonymous counts."""
    # The strongest lock, which also waits for whoever is adding a row that points at them.
    if not Recipient.objects.select_for_update().filter(pk=recipient.pk).exists():
        raise unknown_user()
    erasures.begin(recipient.pk)
    recipient.delete()


def attributes_fit(attributes: dict[str, Any]) -> bool:
    return len(json.dumps(attributes, ensure_ascii=False).encode()) <= MAX_ATTRIBUTES_BYTES


def _merge(attributes: dict[str, Any], changes: dict[str, Any] | None) -> dict[str, Any]:
    if changes is None:
        return {}
    merged = {key: value for key, value in (attributes | changes).items() if value is not None}
    if not attributes_fit(merged):
        raise Invalid("attributes", ATTRIBUTES_TOO_LARGE)
    return merged


def _save_address(recipient: Recipient, name: str, changes: Mapping[str, Any]) -> None:
    flag = f"{name}Verified"
    if name not in changes and flag not in changes:
        return
    kind = ADDRESS_FIELDS[name]
    address = recipient.addresses.filter(kind=kind, state=AddressState.ACTIVE).first()
    value = changes.get(name, address.value if address else None)
    if address and address.value.lower() != (value or "").lower():
        address.state = AddressState.REMOVED
        address.save(update_fields=["state"])
        address = None
    if not value:
        if changes.get(flag):
            raise Invalid(flag, f"This user has no {name} to verify.")
        return
    if not address:
        address = Address(recipient=recipient, kind=kind, value=value, verified=False)
        cover_new_addresses([hashes.Gained(recipient.pk, kind, hashes.of_address(value))])
    address.verified = bool(changes.get(flag, address.verified))
    address.save()
