"""Reads what became of a person's notifications."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache

from notifier import channels, deliveries
from notifier.codes import REACHED, UNTIL_CONFIRMED, Channel, NotificationKind, Reason, Status
from notifier.deliveries import Delivery
from notifier.delivery_keys import DeliveryKey, public_id, read_public_id
from notifier.errors import NotFound
from notifier.models import Account, DigestItem, Notification, Pending, ProviderMessage, Recipient
from notifier.sql import Statements

SQL = Statements(__file__)

# A notification's status is the first of these that any of its deliveries has.
_PRECEDENCE = (
    Status.DELIVERED,
    Status.SENT,
    Status.SENDING,
    Status.PENDING,
    Status.UNKNOWN,
    Status.FAILED,
    Status.EXPIRED,
    Status.CANCELLED,
    Status.SKIPPED,
)

# The sender and the segments of each delivery that a provider has taken.
_Taken = dict[DeliveryKey, tuple[str, int | None]]


@dataclass(frozen=True)
class Line:
    """A delivery or, until its first attempt, the channel that it is waiting for."""

    channel: Channel
    status: Status
    reason: Reason = Reason.NONE
    delivery: Delivery | None = None
    # Of the last attempt that a provider took.
    sender: str = ""
    segments: int | None = None
    # When a line that is pending is next taken up.
    due_at: datetime | None = None

    @property
    def reason_code(self) -> str | None:
        return self.reason.code if self.reason else None

    @property
    def attempts(self) -> int:
        return self.delivery.attempts if self.delivery else 0

    @property
    def sent_at(self) -> datetime | None:
        taken = self.status in REACHED or (self.delivery and self.delivery.message_id)
        return self.delivery.claimed_at if self.delivery and taken else None

    @property
    def provider(self) -> str | None:
        return (
            account_name(self.delivery.account) if self.delivery and self.delivery.account else None
        )


@dataclass(frozen=True)
class Record:
    """One person's notification, whether it was sent to them alone or to an audience."""

    notification: Notification
    recipient: Recipient
    lines: list[Line]
    waiting: list[Pending]
    final: bool
    # The digest that it joined, if it is an item.
    digest: "Record | None" = None

    @property
    def is_secret(self) -> bool:
        """Return whether the data was secret when accepted, or its type is secret now."""
        return self.notification.secret or self.notification.type.secret

    @property
    def public_id(self) -> str:
        return public_id(self.notification.pk, self.recipient.pk)

    @property
    def status(self) -> Status:
        if self.final and not self.lines:
            # Its deliveries have been deleted, and it stays only for its idempotency key.
            return Status.UNKNOWN
        statuses = {line.status for line in self.lines}
        best = next((status for status in _PRECEDENCE if status in statuses), Status.PENDING)
        # A fallback or another channel is still to come.
        return Status.PENDING if not self.final and best > Status.UNKNOWN else best


def get(notification_id: str, *, owner: Recipient | None = None) -> Record:
    """Return a notification's record. With `owner`, anyone else's is as good as unknown."""
    notification, recipient = read_public_id(notification_id) or (0, 0)
    person = Recipient.objects.filter(pk=recipient).first()
    for record in records(person, [notification]) if person and owner in (None, person) else ():
        return record
    raise NotFound("unknown_notification", "No notification has this id.", field="notificationId")


def latest_ids(
    recipient: Recipient, *, limit: int, before: int | None = None, since: datetime | None = None
) -> list[int]:
    """Return the ids of a person's notifications, newest first."""
    return SQL.column("latest", recipient=recipient.pk, limit=limit, before=before, since=since)


def records(recipient: Recipient, ids: Sequence[int]) -> list[Record]:
    # Read in the order in which a worker's changes move, so that none is missed between queries.
    notifications = list(
        Notification.objects.filter(pk__in=ids).select_related("type", "withdrawal").order_by("-id")
    )
    waiting = defaultdict(list)
    rows = Pending.objects.filter(notification_id__in=ids, recipient_id=recipient.pk)
    # Sorted here, or the planner may walk the whole table in key order.
    for row in sorted(rows, key=lambda row: row.pk):
        waiting[row.notification_id].append(row)
    made = defaultdict(list)
    for delivery in deliveries.of_recipient(recipient.pk, notifications):
        made[delivery.notification].append(delivery)
    taken = _taken(recipient, [d for own in made.values() for d in own])
    items = _item_records(recipient, notifications)
    return [
        items.get(notification.pk)
        or _record(notification, recipient, made[notification.pk], waiting[notification.pk], taken)
        for notification in notifications
        if notification.recipient_id == recipient.pk or made[notification.pk]
    ]


@lru_cache(maxsize=256)
def account_name(account_id: int) -> str:
    return Account.objects.get(pk=account_id).name


def _item_records(recipient: Recipient, notifications: list[Notification]) -> dict[int, Record]:
    """Build the records of digest items.

    Each shows its digest's deliveries, or why it was left out.
    """
    items = {n.pk: n for n in notifications if n.kind == NotificationKind.DIGEST_ITEM}
    if not items:
        return {}
    links = list(DigestItem.objects.filter(notification__in=items))
    digests = {r.notification.pk: r for r in records(recipient, [link.digest_id for link in links])}
    found = {}
    # Retention may have removed a digest a moment before its items.
    for link in (link for link in links if link.digest_id in digests):
        item, digest = items[link.notification_id], digests[link.digest_id]
        lines, final = digest.lines, item.finished_at is not None
        if reason := Reason(link.left_out):
            status = Status.EXPIRED if reason == Reason.EXPIRED else Status.CANCELLED
            lines, final = [Line(Channel(c), status, reason) for c in item.channels], True
        found[item.pk] = Record(item, recipient, lines, digest.waiting, final, digest)
    return found


def _taken(recipient: Recipient, made: list[Delivery]) -> _Taken:
    ids = {d.notification for d in made if channels.spec_for(d.channel).indexes_message_ids}
    messages = ProviderMessage.objects.filter(recipient_id=recipient.pk, notification_id__in=ids)
    has_id = {delivery.key for delivery in made if delivery.message_id}
    return {
        m.key: (m.sender, m.segments)
        for m in messages.order_by("id")
        if (m.sender or m.segments) and m.key in has_id
    }


def _record(
    notification: Notification,
    recipient: Recipient,
    made: list[Delivery],
    waiting: list[Pending],
    taken: _Taken,
) -> Record:
    lines = [
        Line(Channel(d.channel), Status(d.status), Reason(d.reason), d, *taken.get(d.key, ()))
        for d in made
    ]
    started = {delivery.channel for delivery in made}
    lines += [
        Line(Channel(row.channel), Status.PENDING)
        for row in waiting
        if (row.kind not in UNTIL_CONFIRMED or row.reason) and row.channel not in started
    ]
    if notification.cancelled_at:
        # A triggered message that is stopped while it waits ends with no delivery.
        if notification.kind == NotificationKind.TRIGGERED and not lines:
            lines = [Line(Channel(channel), Status.PENDING) for channel in notification.channels]
        lines = [_cancelled(line) if line.status == Status.PENDING else line for line in lines]
    lines = [
        _waiting(line, notification, waiting) if line.status == Status.PENDING else line
        for line in lines
    ]
    under_way = any(line.status in (Status.PENDING, Status.SENDING) for line in lines)
    if notification.kind != NotificationKind.AUDIENCE and not notification.cancelled_at:
        under_way = notification.finished_at is None
    return Record(notification, recipient, lines, waiting, final=not under_way)


def _waiting(line: Line, notification: Notification, waiting: list[Pending]) -> Line:
    """Add why a line waits, and until when. A retry keeps the reason of its last attempt."""
    if notification.paused or notification.type.paused:
        return replace(line, reason=line.reason or Reason.PAUSED)
    address = line.delivery.address if line.delivery else 0
    own = [r for r in waiting if r.channel == line.channel and address in (0, r.address_id)]
    if not (row := min(own, key=lambda row: row.due_at, default=None)):
        return line
    return replace(line, reason=line.reason or Reason(row.reason), due_at=row.due_at)


def _cancelled(line: Line) -> Line:
    """Show a waiting line as cancelled at once, as its claim will record it."""
    may_have_arrived = line.delivery and line.delivery.resend
    status = Status.UNKNOWN if may_have_arrived else Status.CANCELLED
    return Line(line.channel, status, Reason.CANCELLED, line.delivery, line.sender, line.segments)
