"""Keeps a poison message, one that breaks our own code, from harming the rest of its batch.

An error while preparing it fails it at once. A crash cannot be caught, so work whose lease has
lapsed is prepared with crash tracking: the lease notes who is being prepared, and
recovery blames only them.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import InterfaceError, OperationalError

from notifier.models import Lease, Notification
from notifier.sending.watchdog import Stuck
from notifier.sending.work import Target
from notifier.tracing import traceparents

logger = logging.getLogger(__name__)

# Once may be chance, such as a worker that was killed just then.
CRASHES_TO_FAIL = 2
CRASHED = "Workers stopped again and again while preparing it."


def describe(error: BaseException, notification: Notification) -> str:
    """Log an error, and return a description for the delivery.

    A database outage is raised instead.
    """
    if isinstance(error, OperationalError | InterfaceError):
        raise error
    fields = traceparents.log_fields(notification.traceparent)
    logger.error("Could not prepare a message", exc_info=error, extra={"fields": fields})
    # Its text may quote a secret.
    return (
        "It took too long." if isinstance(error, Stuck) else f"{type(error).__name__} was raised."
    )


@contextmanager
def tracking_crashes(target: Target) -> Iterator[None]:
    lease = Lease.objects.filter(pk=target.batch.lease)
    lease.update(preparing=target.pending or target.recipient)
    try:
        yield
    except Exception:
        # An error is no crash, and must not be taken for the cause of a later one.
        lease.update(preparing=None)
        raise
    lease.update(preparing=None)
