"""A log line for each attempt at a single notification. A fan-out has its counts instead."""

import logging
from collections.abc import Iterable

from notifier.codes import Channel
from notifier.delivery_keys import public_id
from notifier.providers.base import Outcome
from notifier.sending.work import Attempt
from notifier.tracing import traceparents

# Operators' log filters know it by this name.
logger = logging.getLogger("notifier.monitoring.journal")


def note(answers: Iterable[tuple[Attempt, Outcome]]) -> None:
    if not logger.isEnabledFor(logging.INFO):
        return
    for attempt, outcome in answers:
        if not attempt.target.fanout:
            # The provider's own words are left out: they often quote the address.
            fields = {
                "notificationId": public_id(attempt.key.notification, attempt.key.recipient),
                "type": attempt.target.notification.type.key,
                "channel": Channel(attempt.key.channel).code,
                "account": attempt.account and attempt.account.name,
                "attempt": attempt.number,
                "outcome": outcome.result.value,
                **traceparents.log_fields(attempt.target.notification.traceparent),
            }
            logger.info("A provider call ended", extra={"fields": fields})
