"""Applies what providers report afterwards. Receipts may come early, twice or out of order."""

import re
from collections.abc import Iterable

from django.db import transaction

from notifier import deliveries, settling, suppressions
from notifier.accounts import LiveAccount
from notifier.codes import Channel, Reason, Status
from notifier.deliveries import Delivery
from notifier.keys import DeliveryKey, read_reference
from notifier.models import Address, Event, ProviderMessage
from notifier.providers.base import Receipt, Reply, Report
from notifier.sending.outcomes import clean

STOP_WORDS = {"STOP", "STOPALL", "UNSUBSCRIBE", "CANCEL", "END", "QUIT", "REVOKE", "OPTOUT"}
START_WORDS = {"START", "UNSTOP", "YES"}

_FAILURES = {
    Report.UNDELIVERED: Reason.UNDELIVERED,
    Report.DEAD_ADDRESS: Reason.DEAD_ADDRESS,
    Report.OPTED_OUT: Reason.SUPPRESSED,
}


def take(account: LiveAccount, reports: Iterable[Receipt | Reply]) -> None:
    for report in reports:
        if isinstance(report, Reply):
            _take_reply(account, report)
        elif located := _locate(report):
            _take_receipt(account, report, *located)


def _take_reply(account: LiveAccount, reply: Reply) -> None:
    word = re.sub(r"[\W_]", "", reply.text).upper()
    if word in STOP_WORDS:
        suppressions.note_stop(reply.number, account.settings.provider.sender)
    elif word in START_WORDS:
        suppressions.note_start(reply.number, account.settings.provider.sender)


def _locate(receipt: Receipt) -> tuple[DeliveryKey, int] | None:
    if located := read_reference(receipt.reference):
        return located
    message = ProviderMessage.objects.filter(message_id=clean(receipt.message_id, 255)).last()
    return (message.key, message.attempt) if message else None


@transaction.atomic
def _take_receipt(account: LiveAccount, receipt: Receipt, key: DeliveryKey, attempt: int) -> None:
    singles = settling.lock([key.notification])
    delivery = deliveries.lock(key)
    address = Address.objects.filter(pk=key.address).first()
    if delivery is None or address is None:
        return
    note = {**Event.columns(key), "kind": Event.Kind.RECEIPT, "account": account.name}
    latest = attempt % 256 == delivery.attempts % 256
    message_id = clean(receipt.message_id, 255)
    if message_id and not delivery.message_id:
        # The receipt has overtaken the answer to our call, or that answer was lost.
        delivery = delivery._replace(message_id=message_id)
        ProviderMessage.objects.create(**Event.columns(key), message_id=message_id, attempt=attempt)
    change = _change(delivery, receipt.report, latest)
    if change:
        deliveries.resolve(delivery._replace(confirmed=change[0] == Status.DELIVERED), *change)
    elif Event.objects.filter(**note, detail=clean(receipt.detail)).exists():
        return
    status, reason = change or (delivery.status, delivery.reason)
    Event.objects.create(**note, status=status, reason=reason, detail=clean(receipt.detail))
    _suppress(account, receipt.report, address)
    settling.settle(singles)


def _change(delivery: Delivery, report: Report, latest: bool) -> tuple[Status, Reason] | None:
    """Where a report moves a delivery. `latest`: it is about the last attempt made."""
    status, is_email = delivery.status, delivery.channel == Channel.EMAIL
    if report == Report.DELIVERED:
        # A mail server says "delivered" on taking a message that it may yet bounce.
        if status != Status.DELIVERED and not (latest and delivery.reason == Reason.BOUNCED):
            return Status.DELIVERED, Reason.NONE
    elif report == Report.TAKEN:
        if status in (Status.UNKNOWN, Status.PENDING) or (latest and status == Status.SENDING):
            return Status.SENT, Reason.NONE
    elif report in _FAILURES and latest:
        bounce = is_email and report != Report.OPTED_OUT
        open_to_failure = (Status.SENDING, Status.SENT, Status.UNKNOWN, Status.PENDING)
        if status in open_to_failure or (bounce and status == Status.DELIVERED):
            return Status.FAILED, Reason.BOUNCED if bounce else _FAILURES[report]
    return None


def _suppress(account: LiveAccount, report: Report, address: Address) -> None:
    if report == Report.DEAD_ADDRESS:
        suppressions.note_dead(address.value, address.channel)
    elif report == Report.OPTED_OUT and address.channel == Channel.SMS:
        suppressions.note_stop(address.value, account.settings.provider.sender)
    elif report in (Report.COMPLAINT, Report.OPTED_OUT):
        suppressions.note_complaint(address.value)
