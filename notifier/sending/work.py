"""The batches, targets and attempts that pass between the steps of the sending path."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, ClassVar, NamedTuple

from notifier.accounts import LiveAccount
from notifier.channels.content import Content
from notifier.codes import Channel, PendingKind, Priority, Reason
from notifier.delivery_keys import DeliveryKey
from notifier.models import Notification
from notifier.people.contacts import NOBODY, Contact
from notifier.providers.base import Attachment

Route = tuple[LiveAccount, ...]


@dataclass(eq=False)
class Batch(ABC):
    """The work held under one lease: `drain.RowBatch`, or the fan-outs' `ChunkBatch`.

    The task's thread owns it until it is sealed, and the recorder from then on.
    """

    lease: int
    channel: Channel
    # On the monotonic clock, counted from before the lease was asked for.
    held_until: float
    # The targets that are pending rows, and have yet to be deleted or given back.
    rows: list["Target"] = field(default_factory=list)
    # The attempts that have been claimed, and whose outcomes the recorder has yet to see.
    calls: set["Attempt"] = field(default_factory=set)
    # When to take each of these targets up again.
    deferred: dict["Target", datetime] = field(default_factory=dict)
    # Why each of those waits, if it is for more than its turn.
    waits_for: dict["Target", Reason] = field(default_factory=dict)
    # The targets whose address is gone, and that start again with the person's new one.
    readdressed: set["Target"] = field(default_factory=set)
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

    def defer(self, target: "Target", until: datetime, reason: Reason = Reason.NONE) -> None:
        if reason:
            self.waits_for[target] = reason
        until = min(until, target.notification.expires_at)
        self.deferred[target] = min(self.deferred.get(target, until), until)

    def close(self) -> None:  # noqa: B027
        """Finish the batch.

        It runs in the transaction that ends the lease, after every outcome is stored.
        """


class Target(NamedTuple):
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

    def __hash__(self) -> int:
        return id(self)

    def __eq__(self, other: object) -> bool:
        return self is other


class Attempt(NamedTuple):
    """One try at one delivery. With a `skip_reason` it is not sent, and the claim records why."""

    target: Target
    key: DeliveryKey
    number: int = 1
    is_retry: bool = False
    is_resend: bool = False
    skip_reason: Reason = Reason.NONE
    detail: str = ""
    contact: Contact = NOBODY
    priority: Priority = Priority.BULK
    route: Route = ()
    # These are filled in when it is rendered.
    template: int = 0
    variables: str | None = None
    content: Content = Content()
    unsubscribe_url: str = ""
    attachments: tuple[Attachment, ...] = ()
    # And this when it is claimed.
    account: LiveAccount | None = None

    def __hash__(self) -> int:
        return id(self)

    def __eq__(self, other: object) -> bool:
        return self is other

    @property
    def address(self) -> str:
        return self.contact.value

    def skipped(self, reason: Reason, detail: str = "") -> "Attempt":
        return self._replace(skip_reason=reason, detail=detail, route=())
