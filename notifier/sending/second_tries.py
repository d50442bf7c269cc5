"""Sends a message again when a provider took it, and then reported that it did not arrive.

That is done when the provider dropped it unsent, and for a critical message that has another
account left to try.
"""

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from django.utils import timezone

from notifier import accounts, channels, pending
from notifier.accounts import LiveAccount, rate_limits
from notifier.codes import PendingKind, Priority, Reason, Status
from notifier.deliveries import Delivery, writes
from notifier.models import Chunk, Notification, NotificationType, Pending
from notifier.notifications import finalizing
from notifier.pending import NewPending
from notifier.providers.base import Outcome, Report, Result
from notifier.sending import declines, policy
from notifier.validation.countries import country_of

_DROPPED = {Report.THROTTLED: Reason.THROTTLED, Report.DECLINED: Reason.DECLINED}


class Retry(NamedTuple):
    notification: Notification
    reason: Reason
    wait: float


def plan(account: LiveAccount, delivery: Delivery, address: str, report: Report) -> Retry | None:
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
    passes_on = report == Report.DECLINED or type.priority == Priority.CRITICAL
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


def begin(delivery: Delivery, retry: Retry, singles: Sequence[finalizing.Locked]) -> None:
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
    country = country_of(address) if channels.spec_for(delivery.channel).count_segments else ""
    tried = {account.name, *declines.refusals([delivery.key]).get(delivery.key, ())}
    route = accounts.carrying(delivery.channel, priority, country=country)
    return any(other.name not in tried and not other.disabled for other in route)
