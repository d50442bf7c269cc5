"""Addresses that bounced, complained or said STOP."""

from collections.abc import Iterable, Mapping
from datetime import datetime

import orjson
from django.db.models import Q, QuerySet

from notifier.codes import Channel
from notifier.models import Suppression
from notifier.people import hashes
from notifier.sql import Statements
from notifier.validation import values

# Joins each user who has the address `changed.address`, or else one row of nulls.
OWNERS = """LEFT JOIN LATERAL (
    SELECT recipient_id, max(id) AS id FROM (
        SELECT id, recipient_id, state FROM notifier_address
        WHERE lower(value) = changed.address AND kind IN ({channels.ONE_PER_PERSON}) OFFSET 0
    ) AS same
    WHERE state <> {AddressState.REMOVED} GROUP BY recipient_id
) AS owner ON true"""
SQL = Statements(__file__, owners=OWNERS)


def covering(addresses: Iterable[str]) -> QuerySet[Suppression]:
    return Suppression.objects.filter(digest__in=map(hashes.of_address, addresses))


def note_dead(address: str, channel: int) -> None:
    _add(address, channel, Suppression.Cause.DEAD_ADDRESS, Suppression.EVERY_SENDER)


def retire_tokens(died_at: Mapping[int, datetime | None]) -> None:
    """Retire tokens by address id, except any that was registered again after it died."""
    if died_at:
        SQL.run("retire_tokens", rows=orjson.dumps(sorted(died_at.items())).decode())


def note_complaint(address: str, channel: int = Channel.EMAIL) -> bool:
    """Suppress an address whose owner has complained, and return whether that is news."""
    return _add(address, channel, Suppression.Cause.COMPLAINT, "")


def note_stop(address: str, sender: str, channel: int = Channel.SMS) -> bool:
    """Suppress a number that has said STOP, and return whether that is news."""
    return _add(address, channel, Suppression.Cause.STOP, sender)


def note_start(number: str, sender: str, channel: int = Channel.SMS) -> None:
    """Lift a STOP. It also lifts a dead number, since that number has just texted us."""
    number = values.current_number(number)
    # One that was imported names no sender.
    stopped = Q(cause=Suppression.Cause.STOP, sender__in=[sender, ""])
    dead = Q(cause=Suppression.Cause.DEAD_ADDRESS)
    lift(covering([number]).filter(stopped | dead, channel=channel), [number])


def add(rows: Iterable[tuple[str, int, str, str]]) -> int:
    """Add suppressions, each an address, a channel, a cause and a sender.

    Return how many are new, counting those that differ only in their channel as one.
    """
    # Sorted, so that two imports cannot deadlock.
    given = sorted({(hashes.of_address(row[0]), row[0].strip().lower(), *row[1:]) for row in rows})
    return SQL.column("add", rows=orjson.dumps(given).decode())[0] if given else 0


def lift(rows: QuerySet[Suppression], addresses: Iterable[str] = ()) -> int:
    """Delete suppressions, and return how many there were.

    `addresses` may give them in clear, so that the feed can name their users.
    """
    known = {hashes.of_address(address): address.strip().lower() for address in addresses}
    if ids := list(rows.values_list("pk", flat=True)):
        SQL.run("lift", ids=ids, known=orjson.dumps(known).decode())
    return len(ids)


def _add(address: str, channel: int, cause: str, sender: str) -> bool:
    return bool(add([(values.current_number(address), channel, cause, sender)]))
