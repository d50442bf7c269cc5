"""The batches, targets and attempts that pass between the steps of the sending path."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, ClassVar

from notifier.accounts import LiveAccount
from notifier.channels.content import Content
from notifier.codes import Channel, PendingKind, Priority, Reason
from notifier.delivery_keys import DeliveryKey
from notifier.models import Notification
from notifier.providers.base import Attachment

Route = tuple[LiveAccount, ...]


@dataclass(eq=False)
class Batch(ABC):
    """The work held under one lease: `drain.RowBatch`, or the fan-outs' `ChunkBatch`."""

    lease: int
    channel: Channel
    # On the monotonic clock, counted from before the lease was asked for.
    held_until: float
    # Calls that have been claimed, and whose outcomes the recorder has yet to see.
    calls_open: int = 0
    # No more calls will be made for it.
    sealed: bool = False

    # Whether a person whose notification has expired or been cancelled gets a delivery to say so.
    records_stops: ClassVar[bool]
    # If so, a pause or a change that holds some of its attempts back holds the others too.
    is_one_notification: ClassVar[bool]
    # Whether to try the next account when one has as many calls under way as it may.
    passes_full_accounts: ClassVar[bool]

    @abstractmethod
    def call_limit(self, concurrency: int) -> int:
        """Return how many calls may be under way on an account before this batch has to wait."""

    @abstractmethod
    def claim_groups(self, attempts: Sequence["Attempt"]) -> list[Sequence["Attempt"]]:
        """Split attempts into groups that one claim statement can take."""

    def begin(self, targets: Sequence["Target"], attempts: Sequence["Attempt"]) -> None:  # noqa: B027
        """Note the attempts that are about to be made for these targets."""

    def drop(self, attempts: Sequence["Attempt"]) -> None:  # noqa: B027
        """Note attempts that will make no call."""

    def close(self) -> None:  # noqa: B027
        """Finish the batch.

        It runs in the transaction that ends the lease, after every outcome is stored.
        """


@dataclass(slots=True, eq=False)
class Target:
    """One person to reach on one channel: a pending row, or a member of a chunk."""

    batch: Batch
    notification: Notification
    recipient: int
    # Values for `notification.variable_names`, or None if the person has left the audience.
    variables: tuple[Any, ...] | None = ()
    fanout: int = 0
    chunk: int = 0
    pending: int = 0
    # 0 stands for whichever addresses the person has now.
    address: int = 0
    kind: PendingKind = PendingKind.SEND
    # Attempts made before the last replay.
    earlier_attempts: int = 0
    # Whether a worker was lost with it in its batch, and how many were lost preparing it.
    has_lapsed: bool = False
    crashes: int = 0
    # Why it cannot be prepared.
    fault: str = ""
    # When to take this person up again, if something is left to do.
    again_at: datetime | None = None
    # For a pending row: its attempts without a result, plus one while the task works on it.
    open: int = 1

    def defer(self, until: datetime) -> None:
        until = min(until, self.notification.expires_at)
        self.again_at = min(self.again_at or until, until)


@dataclass(slots=True, eq=False)
class Attempt:
    """One try at one delivery. With a `skip_reason` it is not sent, and the claim records why."""

    target: Target
    key: DeliveryKey
    number: int = 1
    is_retry: bool = False
    is_resend: bool = False
    skip_reason: Reason = Reason.NONE
    detail: str = ""
    address: str = ""
    template: int = 0
    variables: str | None = None
    content: Content = field(default=Content())
    unsubscribe_url: str = ""
    attachments: tuple[Attachment, ...] = ()
    priority: Priority = Priority.BULK
    route: Route = ()
    account: LiveAccount | None = None
