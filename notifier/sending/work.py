"""What passes between the steps of the sending path."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from notifier.accounts import LiveAccount
from notifier.codes import Channel, Priority, Reason
from notifier.content import Content
from notifier.keys import DeliveryKey
from notifier.models import Notification

Route = tuple[LiveAccount, ...]


@dataclass(slots=True, eq=False)
class Batch:
    """The work held under one lease."""

    lease: int
    channel: Channel
    # On the monotonic clock, counted from before the lease was asked for.
    held_until: float
    in_chunk: bool = False
    # Runs in the transaction that ends the lease, once every outcome has been recorded.
    on_close: Callable[[], None] | None = None
    calls_open: int = 0
    sealed: bool = False


@dataclass(slots=True, eq=False)
class Target:
    """One person to reach on one channel: a pending row, or a member of a chunk."""

    batch: Batch
    notification: Notification
    recipient: int
    # Values for `notification.fact_names`, or None if the person has left the audience.
    facts: tuple[Any, ...] | None = ()
    fanout: int = 0
    chunk: int = 0
    pending: int = 0
    # 0 stands for whichever addresses the person has now.
    address: int = 0
    fallback: bool = False
    # When to take this person up again, if something is left to do.
    again_at: datetime | None = None
    # Its attempts that have no result yet, and one for the task that is working on it.
    open: int = 1

    def put_off(self, until: datetime) -> None:
        until = min(until, self.notification.expires_at)
        self.again_at = min(self.again_at or until, until)


@dataclass(slots=True, eq=False)
class Attempt:
    """One try at one delivery. With a `verdict` it is only recorded, and not sent."""

    target: Target
    key: DeliveryKey
    number: int = 1
    is_retry: bool = False
    is_resend: bool = False
    verdict: Reason = Reason.NONE
    detail: str = ""
    address: str = ""
    template: int = 0
    facts: str | None = None
    content: Content = field(default=Content())
    unsubscribe_url: str = ""
    priority: Priority = Priority.BULK
    route: Route = ()
    account: LiveAccount | None = None
