"""Says in plain words what became of a delivery."""

from collections.abc import Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from django.conf import settings
from django.utils import timezone

from notifier import accounts, channels
from notifier.admin.display import when
from notifier.admin.support import triggered
from notifier.codes import Channel, NotificationKind, Priority, Reason, Status
from notifier.deliveries import Delivery
from notifier.models import DeliveryEvent, Pending, PreferenceChange
from notifier.models.consent import EVERY_CHANNEL, EVERY_TYPE
from notifier.notifications.history import Line, Record
from notifier.people import choices

CAUSES = {
    Reason.OPTED_OUT: "they had turned it off",
    Reason.BLOCKED: "messages of this kind were blocked for them or their {address}",
    Reason.SUPPRESSED: "this {address} was suppressed after a failure, a complaint or a STOP",
    Reason.NO_ADDRESS: "they had no {address}",
    Reason.UNVERIFIED: "a fallback needs a verified {address}, and theirs was not",
    Reason.FREQUENCY_CAP: "they had already had as many of these as the cap allows",
    Reason.ADDRESS_REMOVED: "this {address} was removed first",
    Reason.SILENT_TO_BROWSER: "it was a silent push, and browsers do not allow those",
    Reason.LEFT_AUDIENCE: "they had left the audience",
    Reason.NOT_ALLOWED: "this deployment sends only to its allowed recipients",
    Reason.FELL_BACK: "its fallback had been sent by then",
    Reason.HOLDOUT: "they were picked at random to get nothing, so that marketing can compare",
    Reason.EXPIRED: "it expired first",
    Reason.CANCELLED: "it was cancelled",
    Reason.SUPERSEDED: "its schedule was changed or cancelled first",
    Reason.TEMPLATE_ERROR: "its template could not be filled in for them",
    Reason.NO_PROVIDER: "no provider account is set up to carry it",
    Reason.DEAD_ADDRESS: "{provider} says that this {address} cannot be reached",
    Reason.NOT_ON_CHANNEL: "{provider} says that this is no {address}, or that its app is too old",
    Reason.REJECTED: "{provider} refused it",
    Reason.RETRIES_EXHAUSTED: "{provider} failed at every attempt",
    Reason.UNDELIVERED: "{provider} could not deliver it",
    Reason.BOUNCED: "their mail server bounced it",
    Reason.INTERNAL_ERROR: "Notifier could not prepare it, and its log says why",
    Reason.DECLINED: "{provider} would not send it",
    Reason.PROVIDER_ERROR: "{provider} had an error",
    Reason.THROTTLED: "{provider} asked us to slow down",
    Reason.MISCONFIGURED: "{provider} refused our account",
    Reason.NO_ANSWER: "{provider} did not answer",
    Reason.WORKER_LOST: "our worker stopped during its call to {provider}",
    Reason.RESTORED: "our database was restored from a backup in which it was still waiting",
    Reason.REPLAYED: "it was replayed",
    Reason.QUIET_HOURS: "it was in their quiet hours",
    Reason.PROVIDER_DOWN: "every account that could carry it was down",
    Reason.PAUSED: "it was paused",
}
# With any other reason, an unknown outcome is an earlier attempt's, and its copy was stopped.
_FIRST_DOUBTS = (Reason.NO_ANSWER, Reason.WORKER_LOST, Reason.RESTORED)


def of_line(
    record: Record,
    line: Line,
    changes: Sequence[PreferenceChange],
    events: Sequence[DeliveryEvent] = (),
) -> str:
    """Describe a delivery in a sentence.

    `changes` are the person's preference changes, and `events` the delivery's, both oldest first.
    """
    delivery, provider = line.delivery, line.provider or "the provider"
    if line.reason == Reason.RETRIES_EXHAUSTED:
        provider = " and ".join(dict.fromkeys(e.account for e in events if e.account)) or provider
    cause = _cause(line.reason, line.channel, provider)
    if line.reason == Reason.OPTED_OUT and delivery:
        cause = _opt_out(record, delivery, changes)
    if line.reason == Reason.CANCELLED:
        cause = triggered.why_stopped(record.notification) or cause
    if line.reason == Reason.EXPIRED:
        cause = _expiry(record, line, events)
    if line.reason in (Reason.DEAD_ADDRESS, Reason.UNDELIVERED, Reason.REJECTED):
        cause = _in_plain_words(line, events) or cause
    match line.status:
        case Status.PENDING:
            return _waiting(record, line, cause, events)
        case Status.SENDING:
            return f"Being handed to {provider} now"
        case Status.SENT if delivery and delivery.confirmed:
            return f"Taken by {provider}, which sends no receipts"
        case Status.SENT:
            return f"Taken by {provider}, no receipt yet"
        case Status.DELIVERED if line.channel in channels.STORED:
            return "Put in their inbox"
        case Status.DELIVERED:
            return f"Delivered through {provider}"
        case Status.UNKNOWN if line.reason in _FIRST_DOUBTS:
            return f"It may or may not have arrived: {cause}"
        case Status.UNKNOWN:
            return f"An earlier attempt may have arrived. No copy followed: {cause}"
        case Status.FAILED:
            return f"Failed: {cause}"
        case _:
            return f"Not sent: {cause}"


def of_event(event: DeliveryEvent) -> str:
    provider = event.account or "the provider"
    cause = _cause(Reason(event.reason), Channel(event.channel), provider)
    if event.kind == DeliveryEvent.Kind.STAFF:
        return "By staff"
    if event.kind == DeliveryEvent.Kind.OUTAGE:
        return "Held up: no provider account could take it"
    if event.kind == DeliveryEvent.Kind.RECEIPT and event.status == Status.PENDING and event.reason:
        return f"Receipt: {cause}, so it is tried again"
    if event.kind == DeliveryEvent.Kind.RECEIPT:
        return f"Receipt from {provider}: {Status(event.status).code}"
    if event.reason == Reason.RESTORED:
        return f"Held: {cause}"
    if event.reason == Reason.RETRIES_EXHAUSTED:
        return f"Last attempt: {provider} failed"
    start = "Fallback" if event.kind == DeliveryEvent.Kind.FALLBACK else "Attempt"
    return f"{start}: {cause if event.reason else f'taken by {provider}'}"


def _cause(reason: Reason, channel: Channel, provider: str) -> str:
    template = CAUSES.get(reason, reason.code.replace("_", " "))
    return template.format(address=channels.spec_for(channel).address_noun, provider=provider)


def _expiry(record: Record, line: Line, events: Sequence[DeliveryEvent]) -> str:
    """Describe an expired delivery, with whatever had kept it waiting as the cause."""
    expired = f"it expired on {when(record.notification.expires_at)}"
    if triggered.was_too_late(record.notification):
        return "its event was reported so late that it had expired"
    if outage := _outage(events):
        return f"{outage}, and {expired}"
    if last := next((e for e in reversed(events) if e.reason and e.account), None):
        reason = Reason(last.reason)
        return f"{_cause(reason, line.channel, last.account)}, and {expired} before another attempt"
    if line.attempts:
        return expired
    return (
        f"{expired} before any provider was tried. Why is not on record: "
        "there may have been a pause, a long queue or an outage"
    )


def _outage(events: Sequence[DeliveryEvent]) -> str:
    """Name the accounts that were unavailable, if that is the last thing known of the delivery."""
    return events[-1].detail if events and events[-1].kind == DeliveryEvent.Kind.OUTAGE else ""


def _in_plain_words(line: Line, events: Sequence[DeliveryEvent]) -> str:
    """Explain the provider's own code for this failure, if its adapter knows it."""
    if event := next((e for e in reversed(events) if e.reason == line.reason), None):
        for account in accounts.configured():
            if account.name == event.account and (words := account.provider.explain(event.detail)):
                return f"{account.name} says that {words}"
    return ""


def chosen(name: str, channel: int) -> str:
    """Say what a choice is about, as in `marketing emails`."""
    what = "all optional" if name == EVERY_TYPE else name.replace("_", " ")
    if channel == EVERY_CHANNEL:
        return f"{what} messages on every channel"
    return f"{what} {channels.spec_for(channel).plural_noun}"


def _opt_out(record: Record, delivery: Delivery, changes: Sequence[PreferenceChange]) -> str:
    type, channel = record.notification.type, delivery.channel
    relevant = [
        change
        for change in changes
        if change.type_key in choices.names(type) and change.channel in (channel, EVERY_CHANNEL)
    ]
    before = {(c.type_key, c.channel): c for c in relevant if c.changed_at <= delivery.claimed_at}
    made = [(*key, change.enabled) for key, change in before.items()]
    # A retry keeps the time of its last call, so the change that stopped it may be later.
    ended_at = record.notification.finished_at or record.notification.expires_at
    causes = [change for change in relevant if delivery.claimed_at < change.changed_at <= ended_at]
    if not choices.wants(type, channel, made):
        causes = sorted(before.values(), key=lambda change: -change.pk)
    elif not delivery.attempts:
        causes = []
    if off := next((change for change in causes if not change.enabled), None):
        return f"turned off {chosen(off.type_key, off.channel)} on {when(off.changed_at)}"
    if not choices.wants(type, channel, made):
        return f"{chosen(type.key, channel)} are off until they turn them on"
    if (spec := channels.spec_for(channel)).suppressible:
        return f"this {spec.address_noun} had opted out, by itself or under another user id"
    return CAUSES[Reason.OPTED_OUT]


def _waiting(record: Record, line: Line, cause: str, events: Sequence[DeliveryEvent]) -> str:
    notification, now = record.notification, timezone.now()
    if notification.paused or notification.type.paused:
        return f"Waiting: {'it' if notification.paused else 'this type'} is paused"
    if outage := _outage(events):
        return f"Waiting since {when(events[-1].created_at)}, when {outage}"
    due_at = _due_at(record.waiting, line.channel)
    later = due_at if due_at and due_at > now else None
    if later and line.reason == Reason.QUIET_HOURS:
        return f"Waiting until {when(later)}, for their quiet hours to end"
    if line.reason and line.delivery:
        return f"To be tried again{f' on {when(later)}' if later else ''}: {cause}"
    if notification.kind == NotificationKind.OPEN_DIGEST and notification.send_at > now:
        return f"Gathering events, and waiting for {_by_their_clock(record)}"
    if notification.kind == NotificationKind.TRIGGERED and notification.send_at > now:
        return triggered.due(notification)
    if notification.send_at > now:
        return f"Scheduled for {when(notification.send_at)}"
    if line.channel in channels.STORED:
        return "Waiting to be put in their inbox"
    if later and notification.type.priority == Priority.BULK:
        return f"Waiting until {when(later)}, for a provider to have room"
    return "Waiting for its turn at a provider"


def _by_their_clock(record: Record) -> str:
    """Format a digest's closing time for its reader, as in `Monday 09:00 (3 May, Asia/Kolkata)`."""
    zone = ZoneInfo(record.recipient.timezone or settings.TIME_ZONE)
    closing = record.notification.send_at.astimezone(zone)
    return f"{closing:%A %H:%M} ({closing.day} {closing:%B}, {zone})"


def _due_at(waiting: Sequence[Pending], channel: Channel) -> datetime | None:
    return min((row.due_at for row in waiting if row.channel == channel), default=None)
