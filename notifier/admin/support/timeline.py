"""Builds the timeline of a person's notifications, in a fixed number of queries."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple
from urllib.parse import urlsplit

from notifier.admin import display, origins, previews
from notifier.admin.support import as_sent, digests, sentences, triggered
from notifier.channels import push
from notifier.channels.content import Content
from notifier.codes import AddressKind, Channel, NotificationKind, PendingKind, Status
from notifier.inbox import items
from notifier.models import Address, DeliveryEvent, PreferenceChange, Recipient, Template
from notifier.notifications import attachments, history
from notifier.notifications.history import Line, Record
from notifier.providers.webpush_hosts import browser_at
from notifier.sql import Statements
from notifier.tracking import engagements

SQL = Statements(__file__)

MOODS: dict[int, display.Mood] = {
    Status.PENDING: "busy",
    Status.SENDING: "busy",
    Status.SENT: "good",
    Status.DELIVERED: "good",
    Status.UNKNOWN: "warn",
    Status.FAILED: "bad",
    Status.EXPIRED: "bad",
}
# Shared among its notifications, each of which may have gone to a hundred devices.
_ROWS_ON_A_PAGE = 200
_STEPS = 30


class Step(NamedTuple):
    at: datetime
    what: str
    detail: str = ""


@dataclass
class DeliveryRow:
    line: Line
    badge: str
    sentence: str
    address: str = ""
    steps: list[Step] = field(default_factory=list)
    preview: str = ""
    remark: str = ""


@dataclass
class TimelineEntry:
    record: Record
    at: datetime
    origin: str
    rows: list[DeliveryRow]
    more_rows: int
    attachments: list[str]
    # The channel that will be tried if the first is not confirmed in time.
    fallback: str
    digest: digests.Items | None
    buttons: str = ""


def newest_ids(recipient: Recipient, *, limit: int, before: int | None) -> list[int]:
    """Return a page of notification ids in the timeline's order, starting after `before`."""
    return SQL.column("newest", recipient=recipient.pk, limit=limit, before=before)


def status_badge(status: int) -> str:
    return display.badge(Status(status).label, MOODS.get(status, "quiet"))


def shorten(address: Address) -> str:
    if address.platform == push.WEB_PUSH:
        host = urlsplit(address.value).netloc
        return f"{browser_at(host) or f'Browser at {host}'} …{address.value[-8:]}"
    is_long = address.kind == AddressKind.DEVICE and len(address.value) > 28
    return f"{address.value[:16]}…{address.value[-8:]}" if is_long else address.value


class Timeline:
    def __init__(
        self,
        recipient: Recipient,
        ids: Sequence[int],
        addresses: Sequence[Address],
        changes: Sequence[PreferenceChange],
    ) -> None:
        records = history.records(recipient, ids)
        records.sort(key=lambda record: ids.index(record.notification.pk))
        # An item that was searched for is shown within its digest.
        self._records = [record.digest or record for record in records]
        self._digests = digests.items_of(self._records, sought=ids)
        ids = [record.notification.pk for record in self._records]
        self._addresses = {address.pk: shorten(address) for address in addresses}
        self._changes = changes
        self._most = _ROWS_ON_A_PAGE // max(1, len(self._records))
        self._attachments = attachments.names(
            record.notification for record in self._records if not record.is_secret
        )
        self._events: defaultdict[tuple[int, int], list[DeliveryEvent]] = defaultdict(list)
        events = DeliveryEvent.objects.filter(recipient_id=recipient.pk, notification_id__in=ids)
        for event in sorted(events, key=lambda event: event.pk):
            self._events[event.notification_id, event.channel].append(event)
        self._engagements = engagements.by_notification(recipient.pk, ids)
        made = [line.delivery for r in self._records for line in r.lines if line.delivery]
        filed = [delivery.notification for delivery in made if delivery.channel == Channel.INBOX]
        found = items.latest(recipient.pk, notifications=filed) if filed else []
        self._items = {item.notification: item for item in found}
        self._templates = Template.objects.select_related("template_version").in_bulk(
            {delivery.template for delivery in made}
        )

    def entries(self) -> list[TimelineEntry]:
        titles = origins.titles(record.notification for record in self._records)
        return [
            TimelineEntry(
                record,
                at=_moment(record),
                origin=titles.get(record.notification.pk) or triggered.origin(record.notification),
                rows=[self._row(record, line) for line in _most_telling(record.lines, self._most)],
                more_rows=max(0, len(record.lines) - self._most),
                attachments=self._attachments[record.notification.pk],
                fallback=_fallback(record),
                digest=self._digests.get(record.notification.pk),
            )
            for record in self._records
        ]

    def _row(self, record: Record, line: Line) -> DeliveryRow:
        events = self._events_of(record, line)
        sentence = sentences.of_line(record, line, self._changes, events)
        row = DeliveryRow(line, status_badge(line.status), sentence)
        row.steps = [Step(e.created_at, sentences.of_event(e), e.detail) for e in events[-_STEPS:]]
        if delivery := line.delivery:
            row.address = self._addresses.get(delivery.address, "")
            attempted = (DeliveryEvent.Kind.ATTEMPT, DeliveryEvent.Kind.FALLBACK)
            if (
                line.sent_at
                and line.provider
                and not any(event.kind in attempted for event in events)
            ):
                # A first attempt that goes well writes no delivery event.
                held = sum(event.kind == DeliveryEvent.Kind.OUTAGE for event in events)
                row.steps.insert(held, Step(line.sent_at, f"Attempt: taken by {line.provider}"))
            # They belong to the person, and not to one address, so each line shows them.
            row.steps += [
                Step(done.at, done.get_kind_display())
                for done in self._engagements.get(delivery.notification, ())
            ]
            if delivery.attempts and (template := self._templates.get(delivery.template)):
                row.preview, row.remark = as_sent.preview(record, delivery, template)
            if line.channel == Channel.INBOX and line.status == Status.DELIVERED:
                self._show_item(row, record)
        return row

    def _show_item(self, row: DeliveryRow, record: Record) -> None:
        """Preview an inbox item from its stored text, instead of from its template."""
        if item := self._items.get(record.notification.pk):
            row.sentence += _what_they_did(item)
            row.preview = previews.of_content(Channel.INBOX, Content(**item.parts))
            row.remark = f"This is the text that they {'saw' if item.withdrawn_at else 'see'}."
        elif record.is_secret:
            row.sentence += ", and hidden since its type became secret"

    def _events_of(self, record: Record, line: Line) -> list[DeliveryEvent]:
        address = line.delivery.address if line.delivery else 0
        return [
            event
            for event in self._events[record.notification.pk, line.channel]
            # A line that an outage kept from its first attempt has no address yet.
            if event.address_id == address
            or (not address and event.kind == DeliveryEvent.Kind.OUTAGE)
        ]


def _what_they_did(item: items.Item) -> str:
    read = f", and read on {display.when(item.read_at)}" if item.read_at else ", and not read"
    later = {"Archived": item.archived_at, "Withdrawn by its sender": item.withdrawn_at}
    return read + "".join(f". {what} on {display.when(at)}" for what, at in later.items() if at)


def _most_telling(lines: list[Line], most: int) -> list[Line]:
    """Pick up to `most` deliveries to show.

    Each channel and status comes once before any repeats.
    """
    if len(lines) <= most:
        return lines
    firsts = {(line.channel, line.status): line for line in reversed(lines)}.values()
    return [*firsts, *(line for line in lines[:most] if line not in firsts)][:most]


def _moment(record: Record) -> datetime:
    """Return when a notification was requested or, in an audience, this person's turn came."""
    if record.notification.kind != NotificationKind.AUDIENCE:
        return record.notification.created_at
    return min(line.delivery.claimed_at for line in record.lines if line.delivery)


def _fallback(record: Record) -> str:
    shown = {line.channel for line in record.lines}
    rows = [
        row
        for row in record.waiting
        if row.kind == PendingKind.FALLBACK and row.channel not in shown
    ]
    return Channel(rows[0].channel).label if rows and not record.final else ""
