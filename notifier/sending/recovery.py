"""Takes over the work of a worker whose lease has lapsed."""

import logging
import time
from collections.abc import Iterable
from datetime import timedelta

from django.db import InterfaceError, OperationalError, transaction
from django.db.models.functions import Now

from notifier import accounts, deliveries, pending
from notifier.codes import Channel, Reason, Status
from notifier.models import Chunk, Lease, Pending
from notifier.notifications import finalizing, loading
from notifier.providers.base import Outcome, Result
from notifier.sending import outcomes
from notifier.sending.drain import RowBatch
from notifier.sending.work import Attempt, Target
from notifier.sql import Statements

logger = logging.getLogger(__name__)
SQL = Statements(__file__)

_LOST = Outcome(Result.UNKNOWN, "The worker stopped before it recorded an answer")
_SLICE_SECONDS = 1.0
_TRY_AGAIN_AFTER = timedelta(seconds=30)


def recover_lapsed_leases(queue: str = "") -> None:
    """Recover every lapsed lease, or only those that hold pending rows of this queue."""
    deadline = time.monotonic() + _SLICE_SECONDS
    for lease in SQL.column("lapsed_leases", queue=queue):
        try:
            _recover(lease)
        except (OperationalError, InterfaceError):
            raise
        except Exception:
            logger.exception("Could not take over lease %s", lease)
            # So that it does not stand in the way of the others.
            Lease.objects.filter(pk=lease).update(expires_at=Now() + _TRY_AGAIN_AFTER)
        if time.monotonic() > deadline:
            return


@transaction.atomic
def _recover(lease: int) -> None:
    if not (ended := SQL.column("end_lapsed_lease", lease=lease)):
        return
    [preparing] = ended
    rows = Pending.objects.filter(lease_id=lease)
    chunks = Chunk.objects.filter(lease_id=lease)
    fanouts = {(row.recipient_id, row.notification_id): row.fanout_id for row in rows}
    for chunk in chunks.select_related("fanout"):
        fanouts |= {
            (member, chunk.fanout.notification_id): chunk.fanout_id for member in chunk.members
        }
    singles = finalizing.lock(
        notification for (_, notification), fanout in fanouts.items() if not fanout
    )

    in_doubt = _in_doubt(lease, fanouts, rows)
    outcomes.store([(attempt, _LOST) for attempt in in_doubt], silence=Reason.WORKER_LOST)
    # A retry that was in doubt now has a new row, or none; the old one would skip the wait.
    addressed = {(row.recipient_id, row.notification_id, row.address_id) for row in rows}
    for key in (attempt.key for attempt in in_doubt):
        if (key.recipient, key.notification, key.address) in addressed:
            pending.delete_retry(key, lease)
    touched = list(rows.values_list("chunk_id", flat=True))
    pending.release_lapsed(lease, crashed_on=preparing)
    finalizing.finalize(singles)
    deliveries.mark_stale(touched + [attempt.target.chunk for attempt in in_doubt])
    SQL.run("free_chunk", lease=lease, preparing=preparing)
    logger.warning("Took over lease %s, with %s messages in doubt", lease, len(in_doubt))


def _in_doubt(
    lease: int, fanouts: dict[tuple[int, int], int], rows: Iterable[Pending]
) -> list[Attempt]:
    """Return the attempts that were claimed under this lease, and have no outcome."""
    notifications = loading.load(notification for _, notification in fanouts)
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
                earlier_attempts=earlier.get((recipient, notification, delivery.address), 0),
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
