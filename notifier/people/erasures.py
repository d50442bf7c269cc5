"""Clears what sending has recorded about a person who is erased.

Workers lock no recipients, so one that had loaded the person may write about them afterwards. The
records are therefore cleared twice: at once, and again when every such worker has finished.
"""

from django.db import transaction

from notifier import pending
from notifier.deliveries import writes
from notifier.inbox import changes
from notifier.models import Erasure
from notifier.sql import Statements

SQL = Statements(__file__)

_AT_A_TIME = 200


def begin(recipient: int) -> None:
    """Clear a person's records for the first time. Call it in the transaction that deletes them."""
    pending.delete_for_notifications(SQL.column("lock_notifications", recipient=recipient))
    _clear([recipient])
    Erasure.objects.create(recipient_id=recipient)
    # This ends their streams.
    changes.announce([recipient])


def finish_erasures() -> None:
    SQL.run("note_last_lease")
    with transaction.atomic():
        if ready := SQL.column("take_ready", limit=_AT_A_TIME):
            _clear(ready)


def _clear(recipients: list[int]) -> None:
    # In the order in which a claim locks them, so that the two cannot deadlock.
    SQL.run("clear_cap_counters", recipients=recipients)
    writes.anonymize(recipients)
    SQL.run("clear_records", recipients=recipients)
