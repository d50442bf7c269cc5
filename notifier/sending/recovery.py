"""Takes over the work of a worker whose lease has lapsed."""

import logging
import time
from collections.abc import Iterable

from django.db import transaction

from notifier import accounts, deliveries
from notifier.codes import Channel, ChunkState, Reason, Status
from notifier.models import Chunk, Pending
from notifier.notifications import settling
from notifier.providers.base import Outcome, Result
from notifier.sending import outcomes
from notifier.sending.drain import RowBatch, load_notifications
from notifier.sending.work import Attempt, Target
from notifier.sql import Statements

logger = logging.getLogger(__name__)
SQL = Statements(__file__)

_LOST = Outcome(Result.UNKNOWN, "The worker stopped before it recorded an answer")
_SLICE_SECONDS = 1.0


def recover_lapsed_leases() -> None:
    deadline = time.monotonic() + _SLICE_SECONDS
    while _recover_one() and time.monotonic() < deadline:
        pass


@transaction.atomic
def _recover_one() -> bool:
    lapsed = SQL.column("end_lapsed_lease")
    if not lapsed:
        return False
    lease = lapsed[0]
    rows = Pending.objects.filter(lease_id=lease)
    chunks = Chunk.objects.filter(lease_id=lease)
    fanouts = {(row.recipient_id, row.notification_id): row.fanout_id for row in rows}
    for chunk in chunks.select_related("fanout"):
        fanouts |= {
            (member, chunk.fanout.notification_id): chunk.fanout_id for member in chunk.members
        }
    singles = settling.lock(
        notification for (_, notification), fanout in fanouts.items() if not fanout
    )

    in_doubt = _in_doubt(lease, fanouts, rows)
    outcomes.store([(attempt, _LOST) for attempt in in_doubt], silence=Reason.WORKER_LOST)
    # A retry that was in doubt now has a new row, or none; the old one would skip the wait.
    for attempt in in_doubt:
        if attempt.number > 1:
            recipient, notification, channel, address, _ = attempt.key
            key = {"recipient_id": recipient, "notification_id": notification, "channel": channel}
            rows.filter(address_id=address, **key).delete()
    touched = list(rows.values_list("chunk_id", flat=True))
    rows.update(lease_id=None)
    settling.settle(singles)
    deliveries.mark_stale(touched + [attempt.target.chunk for attempt in in_doubt])
    chunks.update(lease_id=None, state=ChunkState.WAITING, stale=True)
    logger.warning("Took over lease %s, with %s messages in doubt", lease, len(in_doubt))
    return True


def _in_doubt(
    lease: int, fanouts: dict[tuple[int, int], int], rows: Iterable[Pending]
) -> list[Attempt]:
    """The attempts that were claimed under this lease, and have no outcome."""
    notifications = load_notifications(notification for _, notification in fanouts)
    found = deliveries.find((r, n, notifications[n].day) for r, n in fanouts if n in notifications)
    earlier = {(r.recipient_id, r.notification_id, r.address_id): r.earlier_attempts for r in rows}
    by_id = {account.id: account for account in accounts.current()}
    return [
        Attempt(
            Target(
                RowBatch(lease, Channel(delivery.channel), held_until=0),
                notifications[notification],
                recipient,
                fanout=fanouts[recipient, notification],
                chunk=delivery.chunk,
                earlier_attempts=earlier.get((recipient, notification, delivery.address)),
            ),
            delivery.key,
            delivery.attempts,
            is_resend=delivery.resend,
            account=by_id.get(delivery.account),
        )
        for (recipient, notification), made in found.items()
        for delivery in made
        if delivery.lease == lease and delivery.status == Status.SENDING
    ]
