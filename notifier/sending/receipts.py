"""Applies what providers report afterwards. Receipts may come early, twice or out of order."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import NamedTuple

from django.db import transaction
from django.utils import timezone

from notifier import accounts, channels, deliveries, pending
from notifier.accounts import LiveAccount, rate_limits
from notifier.codes import Channel, Metric, PendingKind, Priority, Reason, Status
from notifier.deliveries import Delivery, writes
from notifier.delivery_keys import DeliveryKey, read_reference
from notifier.models import (
    Address,
    Chunk,
    DeadLetter,
    DeliveryEvent,
    Notification,
    NotificationType,
    Pending,
    ProviderMessage,
)
from notifier.notifications import finalizing
from notifier.pending import NewPending
from notifier.people import preferences, replies, suppressions
from notifier.providers.base import Outcome, Receipt, Reply, Report, Result
from notifier.sending import declines, policy
from notifier.sending.outcomes import clean, source_of
from notifier.stats import journal

# Carriers also say "unknown number" of a phone that is switched off, and someone who asks for
# three login codes in a minute must not be locked out by that.
SUSPICIONS_TO_SUPPRESS = 3
SUSPICIONS_SPAN = timedelta(days=1)

_FAILURES = {
    Report.UNDELIVERED: Reason.UNDELIVERED,
    Report.SUSPECT_ADDRESS: Reason.UNDELIVERED,
    Report.DEAD_ADDRESS: Reason.DEAD_ADDRESS,
    Report.OPTED_OUT: Reason.SUPPRESSED,
    Report.REFUSED_AS_MARKETING: Reason.OPTED_OUT,
    Report.NOT_ON_CHANNEL: Reason.NOT_ON_CHANNEL,
    Report.BAD_TEMPLATE: Reason.TEMPLATE_ERROR,
    Report.MISCONFIGURED: Reason.UNDELIVERED,
    Report.THROTTLED: Reason.UNDELIVERED,
    Report.DECLINED: Reason.UNDELIVERED,
}
_BOUNCES = (Report.UNDELIVERED, Report.SUSPECT_ADDRESS, Report.DEAD_ADDRESS)

_DROPPED = {
    Report.THROTTLED: Reason.THROTTLED,
    Report.DECLINED: Reason.DECLINED,
    Report.MISCONFIGURED: Reason.MISCONFIGURED,
}


class Retry(NamedTuple):
    notification: Notification
    reason: Reason
    wait: float


def take(account: LiveAccount, reports: Iterable[Receipt | Reply]) -> None:
    for report in reports:
        if isinstance(report, Reply):
            _take_reply(account, report)
            continue
        located = _locate(report, account.settings.provider.channel)
        applied = located is not None and _take_receipt(account, report, *located)
        if not applied and report.address:
            # A complaint may come after its delivery has been deleted.
            _suppress(account, report, clean(report.address))


def _take_reply(account: LiveAccount, reply: Reply) -> None:
    provider = account.settings.provider
    replies.take(*reply, account=account.name, sender=provider.sender, channel=provider.channel)


def _locate(receipt: Receipt, channel: Channel) -> tuple[DeliveryKey, int] | None:
    located = read_reference(receipt.reference)
    if located and located[0].channel == channel:
        return located
    known = ProviderMessage.objects.filter(channel=channel).exclude(message_id="")
    message = known.filter(message_id=clean(receipt.message_id, 255)).last()
    return (message.key, message.attempt) if message else None


@transaction.atomic
def _take_receipt(account: LiveAccount, receipt: Receipt, key: DeliveryKey, attempt: int) -> bool:
    """Apply a receipt to its delivery, and return False if we have no such delivery."""
    singles = finalizing.lock([key.notification])
    delivery = deliveries.lock(key)
    address = Address.objects.filter(pk=key.address).values_list("value", flat=True).first()
    if delivery is None or address is None or _is_for_another(receipt, address):
        return False
    receipt = receipt._replace(
        detail=clean(receipt.detail), message_id=clean(receipt.message_id, 255)
    )
    delivery = _note_message_id(delivery, receipt.message_id, attempt)
    if receipt.parts > 1 and not _decides_whole_message(receipt, key, attempt):
        return True

    note = DeliveryEvent.columns(key) | {
        "kind": DeliveryEvent.Kind.RECEIPT,
        "account": account.name,
        "detail": receipt.detail,
    }
    change = _change(delivery, receipt.report, attempt % 256 == delivery.attempts % 256)
    if not change and DeliveryEvent.objects.filter(**note).exists():
        return True
    retry = None
    if change == (Status.FAILED, Reason.UNDELIVERED):
        retry = _plan_retry(account, delivery, address, receipt.report)
    status, reason = change or (delivery.status, delivery.reason)
    if retry:
        status, reason = Status.PENDING, retry.reason
    DeliveryEvent.objects.create(**note, status=status, reason=reason)
    suspect = receipt.report == Report.SUSPECT_ADDRESS
    dead = suspect and _keeps_failing(key, receipt.detail)
    judged = receipt._replace(report=Report.DEAD_ADDRESS) if dead else receipt
    _suppress(account, judged, address, delivery)
    if receipt.report == Report.UNSUBSCRIBED:
        _unsubscribe_from_type(account, key, address)
    if receipt.report == Report.MISCONFIGURED:
        rate_limits.report(account, [Outcome(Result.MISCONFIGURED)])
        accounts.note_fault(account, receipt.detail)
    if retry:
        _queue_retry(delivery, retry, singles)
    elif change:
        writes.resolve(delivery._replace(confirmed=status == Status.DELIVERED), *change)
        if receipt.report == Report.BAD_TEMPLATE:
            DeadLetter.objects.create(
                **DeadLetter.columns(key), status=status, detail=receipt.detail
            )
        finalizing.finalize(singles)
    return True


def _is_for_another(receipt: Receipt, address: str) -> bool:
    """Return whether a receipt names another address, as one for a second site would."""
    return bool(receipt.address) and receipt.address.lower() != address.lower()


def _note_message_id(delivery: Delivery, message_id: str, attempt: int) -> Delivery:
    """Store the provider's id from a receipt, as our call's answer may be late or lost."""
    if not message_id or message_id == delivery.message_id:
        return delivery
    columns = ProviderMessage.columns(delivery.key) | {"message_id": message_id}
    if not ProviderMessage.objects.filter(**columns).exists():
        ProviderMessage.objects.create(**columns, attempt=attempt)
    if not delivery.message_id:
        delivery = delivery._replace(message_id=message_id)
        writes.move(delivery, Status(delivery.status), Reason(delivery.reason))
    return delivery


def _decides_whole_message(receipt: Receipt, key: DeliveryKey, attempt: int) -> bool:
    """Return whether a part's receipt decides its long text.

    The text has failed once any part has, and has arrived once every part has.
    """
    if receipt.report != Report.DELIVERED:
        return receipt.report != Report.TAKEN
    parts = ProviderMessage.objects.filter(**ProviderMessage.columns(key), attempt=attempt)
    parts.filter(message_id=receipt.message_id).update(delivered=True)
    return parts.filter(delivered=True).values("message_id").distinct().count() >= receipt.parts


def _change(delivery: Delivery, report: Report, latest: bool) -> tuple[Status, Reason] | None:
    """Return the status and reason that a report leads to.

    `latest` says that it is about the last attempt.
    """
    status = delivery.status
    if report == Report.DELIVERED:
        # A mail server says "delivered" on taking a message that it may yet bounce.
        if status != Status.DELIVERED and not (latest and delivery.reason == Reason.BOUNCED):
            return Status.DELIVERED, Reason.NONE
    elif report == Report.TAKEN:
        if delivery.is_in_doubt or (latest and status == Status.SENDING):
            return Status.SENT, Reason.NONE
    elif report in _FAILURES and latest and not _is_to_go_again(delivery):
        bounce = channels.spec_for(delivery.channel).may_bounce and report in _BOUNCES
        open_to_failure = (Status.SENDING, Status.SENT, Status.UNKNOWN, Status.PENDING)
        if status in open_to_failure or (bounce and status == Status.DELIVERED):
            return Status.FAILED, Reason.BOUNCED if bounce else _FAILURES[report]
    return None


def _is_to_go_again(delivery: Delivery) -> bool:
    """Return whether the last attempt's failure is known, and another attempt is waiting."""
    replayed = (delivery.status, delivery.reason) == (Status.PENDING, Reason.REPLAYED)
    return replayed or delivery.awaits_retry


def _keeps_failing(key: DeliveryKey, detail: str) -> bool:
    """Return whether an address keeps getting the same report, and nothing has arrived."""
    events = DeliveryEvent.objects.filter(
        recipient_id=key.recipient, address_id=key.address, kind=DeliveryEvent.Kind.RECEIPT
    )
    arrival = events.filter(status=Status.DELIVERED).last()
    run = events.filter(detail=detail, pk__gt=arrival.pk if arrival else 0)
    return (
        run.count() >= SUSPICIONS_TO_SUPPRESS
        and run.filter(created_at__lte=timezone.now() - SUSPICIONS_SPAN).exists()
    )


@transaction.atomic(savepoint=False)
def _suppress(
    account: LiveAccount, receipt: Receipt, address: str, delivery: Delivery | None = None
) -> None:
    provider, report, source = account.settings.provider, receipt.report, source_of(account)
    channel, has_left = provider.channel, False
    if report == Report.DEAD_ADDRESS:
        suppressions.note_dead(address, channel)
    elif report in (Report.UNSUBSCRIBED, Report.REFUSED_AS_MARKETING):
        has_left = preferences.unsubscribe_address(address, channel, source=source, at=receipt.at)
    elif report == Report.RESUBSCRIBED:
        preferences.resubscribe_address(address, channel, source=source, at=receipt.at)
    elif report == Report.OPTED_OUT and channels.spec_for(channel).stops_by_sender:
        has_left = suppressions.note_stop(address, provider.sender, channel)
    elif report in (Report.COMPLAINT, Report.OPTED_OUT):
        has_left = suppressions.note_complaint(address, channel)

    if report == Report.COMPLAINT and delivery:
        writes.note_complaint(delivery.key)
    elif has_left:
        metric = Metric.COMPLAINTS if report == Report.COMPLAINT else Metric.OPT_OUTS
        journal.add(metric, channel, type=delivery.type if delivery else None, account=account.name)


def _unsubscribe_from_type(account: LiveAccount, key: DeliveryKey, address: str) -> None:
    """Switch off what the person unsubscribed from, which may lie outside marketing."""
    notification = Notification.objects.filter(pk=key.notification, type__mandatory=False)
    for name, category in notification.values_list("type__key", "type__category"):
        preferences.unsubscribe_address(
            address, key.channel, category or name, source=source_of(account)
        )


def _plan_retry(
    account: LiveAccount, delivery: Delivery, address: str, report: Report
) -> Retry | None:
    """Plan a retry for a message that was accepted and then reported lost, if it gets one.

    It does if the provider dropped it unsent, or if it is critical and has another account to try.
    """
    notification = (
        Notification.objects.select_related("type").filter(pk=delivery.notification).first()
    )
    if notification is None:
        return None
    type, now = notification.type, timezone.now()
    if report == Report.THROTTLED:
        rate_limits.report(account, [Outcome(Result.THROTTLED)])
    if notification.cancelled_at or notification.expires_at <= now or notification.data is None:
        return None
    reason = _DROPPED.get(report, Reason.UNDELIVERED)
    passes_on = (
        report in (Report.DECLINED, Report.MISCONFIGURED) or type.priority == Priority.CRITICAL
    )
    if passes_on and _has_another_account(account, delivery, address, type.priority):
        return Retry(notification, reason, 0)
    if report in _DROPPED:
        decision = policy.decide(
            type,
            Outcome(Result.RETRY),
            delivery.attempts,
            earlier_attempts=_earlier_attempts(type, delivery),
        )
        if decision.status == Status.PENDING:
            return Retry(notification, reason, decision.wait)
    return None


def _queue_retry(delivery: Delivery, retry: Retry, singles: Sequence[finalizing.Locked]) -> None:
    """Queue a planned retry. The delivery and its notification must be locked."""
    notification, key = retry.notification, delivery.key
    writes.resolve(delivery._replace(resend=False, confirmed=False), Status.PENDING, retry.reason)
    finalizing.reopen(singles)
    fanout = Chunk.objects.filter(pk=delivery.chunk).values_list("fanout", flat=True).first()
    row = NewPending.retry(
        notification,
        key,
        timezone.now() + timedelta(seconds=retry.wait),
        fanout=fanout or 0,
        chunk=delivery.chunk,
        earlier_attempts=_earlier_attempts(notification.type, delivery),
    )
    pending.add([row])
    if retry.reason == Reason.UNDELIVERED:
        # The number itself may be at fault, so the fallback goes beside the next account.
        pending.expedite(
            Pending.objects.filter(notification_id=key.notification, kind=PendingKind.FALLBACK)
        )


def _earlier_attempts(type: NotificationType, delivery: Delivery) -> int:
    """Estimate the attempts made before the last replay, which only a pending row records."""
    return (delivery.attempts - 1) // type.max_attempts * type.max_attempts


def _has_another_account(
    account: LiveAccount, delivery: Delivery, address: str, priority: int
) -> bool:
    tried = {account.name, *declines.refusals([delivery.key]).get(delivery.key, ())}
    route = accounts.carrying_to(delivery.channel, priority, address)
    return any(other.name not in tried and not other.disabled for other in route)
