"""Addresses that bounced, complained or said STOP."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime

from django.db.models import Q, QuerySet

from notifier.codes import AddressState, Channel
from notifier.models import Address, Suppression

# `digest` in SQL, for a row of the address table that is named `a`.
ADDRESS_DIGEST = (
    """encode(sha256(convert_to(lower(a.value COLLATE "C"), 'UTF8')), 'hex') COLLATE "default" """
)


def digest(address: str) -> str:
    return hashlib.sha256(address.strip().lower().encode()).hexdigest()


def covering(addresses: Iterable[str]) -> QuerySet[Suppression]:
    return Suppression.objects.filter(digest__in=map(digest, addresses))


def note_dead(address: str, channel: int) -> None:
    _add(address, channel, Suppression.Cause.DEAD_ADDRESS, Suppression.EVERY_SENDER)


def retire_tokens(died_at: Mapping[int, datetime | None]) -> None:
    """Retires tokens by address id, except any that was registered again after it died."""
    by_time = defaultdict(list)
    for address_id, moment in died_at.items():
        by_time[moment].append(address_id)
    for moment, ids in by_time.items():
        tokens = Address.objects.filter(pk__in=ids, state=AddressState.ACTIVE)
        (tokens.filter(registered_at__lte=moment) if moment else tokens).update(
            state=AddressState.DEAD
        )


def note_complaint(mailbox: str) -> None:
    _add(mailbox, Channel.EMAIL, Suppression.Cause.COMPLAINT, "")


def note_stop(number: str, sender: str) -> None:
    _add(number, Channel.SMS, Suppression.Cause.STOP, sender)


def note_start(number: str, sender: str) -> None:
    """Lifts a STOP. It also lifts a dead number, since that number has just texted us."""
    stopped = Q(cause=Suppression.Cause.STOP, sender=sender)
    covering([number]).filter(stopped | Q(cause=Suppression.Cause.DEAD_ADDRESS)).delete()


def _add(address: str, channel: int, cause: str, sender: str) -> None:
    row = Suppression(digest=digest(address), channel=channel, cause=cause, sender=sender)
    Suppression.objects.bulk_create([row], ignore_conflicts=True)
