"""Blocks, as for self-exclusion. They stop a category whatever the person chooses."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

import orjson
from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from notifier.errors import Conflict, Invalid
from notifier.models import Block, ConsentChange, NotificationType, Recipient
from notifier.models.consent import EVERY_CHANNEL
from notifier.people import hashes, locking
from notifier.sql import Statements
from notifier.templating import categories

SQL = Statements(__file__)


class InForce(NamedTuple):
    category: str
    reason: str
    until: datetime | None
    source: str
    created_at: datetime
    # For another user's block: this person's address that it covers. It stops nothing else.
    address: str = ""


def in_force() -> QuerySet[Block]:
    return Block.objects.filter(Q(until=None) | Q(until__gt=Now()))


def stopping(type: NotificationType) -> QuerySet[Block]:
    return in_force().filter(category__in=[type.key, type.category])


def of_person(recipient: Recipient) -> list[InForce]:
    """Return a person's own blocks, and then those of others that cover one of their addresses."""
    columns = InForce._fields[:-1]
    own = in_force().filter(recipient=recipient).order_by("category").distinct("category")
    found = [InForce(*row) for row in own.values_list(*columns)]
    addresses = _in_clear(recipient)
    others = in_force().filter(digest__in=addresses).exclude(category__in=[b[0] for b in found])
    # The reason is about somebody else.
    return found + [
        InForce(row.category, "", row.until, row.source, row.created_at, addresses[row.digest])
        for row in others.order_by("category", "id")
    ]


@transaction.atomic
def put(
    recipient: Recipient, category: str, reason: str, until: datetime | None, *, source: str
) -> InForce:
    """Block a category, or change the reason and the end of its block."""
    locking.lock(recipient)
    categories.check_can_be_stopped(category, field="category")
    if until and until <= timezone.now():
        raise Invalid("until", "Must be in the future. To lift a block, delete it.")
    before = in_force().filter(recipient=recipient, category=category).first()
    since = before.created_at if before else timezone.now()
    block = InForce(category, reason, until, source[:200], since)
    _store(recipient, block)
    if not before or before.until != until:
        _tell(recipient, category, enabled=False, source=source)
    return block


@transaction.atomic
def lift(recipient: Recipient, category: str, *, source: str) -> None:
    """Lift a person's block, and any that an erased user has left on their addresses."""
    locking.lock(recipient)
    left_behind = Q(recipient=None, digest__in=_in_clear(recipient))
    rows = in_force().filter(Q(recipient=recipient) | left_behind, category=category)
    if rows.delete()[0]:
        _tell(recipient, category, enabled=True, source=source)
        return
    categories.check_can_be_stopped(category, field="category")
    if shared := [block.address for block in of_person(recipient) if block.category == category]:
        raise Conflict(
            "blocked_through_another_user",
            f"This user has no such block of their own. Another user's covers {shared[0]}, and "
            "can be lifted only under that user's id.",
            field="userId",
        )


def extend(gained: Sequence[hashes.Gained]) -> None:
    """Make people's blocks cover these addresses of theirs too."""
    SQL.run(
        "extend", rows=orjson.dumps([(each.recipient, each.digest) for each in gained]).decode()
    )


def remove_lapsed() -> None:
    Block.objects.filter(until__lte=Now()).delete()


def _store(recipient: Recipient, block: InForce) -> None:
    rows = Block.objects.filter(recipient=recipient, category=block.category)
    digests = {hashes.of_user_id(recipient.user_id), *_own(recipient)}
    # An address that they had earlier stays covered.
    digests |= set(rows.values_list("digest", flat=True))
    rows.delete()
    columns = dict(zip(InForce._fields[:-1], block, strict=False))
    Block.objects.bulk_create(Block(recipient=recipient, digest=d, **columns) for d in digests)


def _own(recipient: Recipient) -> Iterable[str]:
    return hashes.own_addresses([recipient.pk])[recipient.pk].values()


def _in_clear(recipient: Recipient) -> dict[str, str]:
    """Return the person's mailbox and number, by their hashes."""
    values = recipient.addresses.values_list("value", flat=True)
    by_digest = {hashes.of_address(value): value for value in values}
    return {digest: by_digest[digest] for digest in _own(recipient) if digest in by_digest}


def _tell(recipient: Recipient, category: str, *, enabled: bool, source: str) -> None:
    ConsentChange.objects.create(
        kind=ConsentChange.Kind.BLOCK,
        recipient_id=recipient.pk,
        channel=EVERY_CHANNEL,
        enabled=enabled,
        type_key=category,
        source=source[:200],
    )
