"""Decides by a type's policy whether an outcome ends a delivery or is retried."""

import random
from typing import NamedTuple

from notifier.codes import Reason, Status
from notifier.models import NotificationType
from notifier.providers.base import Outcome, Result

LONGEST_BACKOFF_SECONDS = 3600

_REFUSALS = {
    Result.REJECTED: Reason.REJECTED,
    Result.DEAD_ADDRESS: Reason.DEAD_ADDRESS,
    Result.OPTED_OUT: Reason.SUPPRESSED,
    Result.UNSUBSCRIBED: Reason.OPTED_OUT,
    Result.NOT_ON_CHANNEL: Reason.NOT_ON_CHANNEL,
    Result.BAD_TEMPLATE: Reason.TEMPLATE_ERROR,
}
_NOT_THE_MESSAGES_FAULT = {
    Result.THROTTLED: Reason.THROTTLED,
    Result.MISCONFIGURED: Reason.MISCONFIGURED,
}


class RetryDecision(NamedTuple):
    status: Status
    reason: Reason = Reason.NONE
    # Seconds until the next attempt, when the status is pending.
    wait: float = 0
    uses_attempt: bool = True
    # The next attempt is a copy.
    resend: bool = False
    dead_letter: bool = False


SENT = RetryDecision(Status.SENT)


def decide(
    type: NotificationType,
    outcome: Outcome,
    attempt: int,
    *,
    earlier_attempts: int = 0,
    is_resend: bool = False,
    silence: Reason = Reason.NO_ANSWER,
) -> RetryDecision:
    """Decide what follows from attempt number `attempt`.

    `earlier_attempts` came before the last replay.
    """
    result = outcome.result
    holds = type.on_unknown == NotificationType.OnUnknown.HOLD
    if holds and outcome.maybe_taken and result != Result.ACCEPTED:
        result = Result.UNKNOWN
    if result == Result.ACCEPTED:
        return SENT
    # When a copy fails, the first message may still have arrived.
    failed = Status.UNKNOWN if is_resend else Status.FAILED
    if result in _REFUSALS:
        # A template can be mended at the provider, and its messages then replayed.
        return RetryDecision(failed, _REFUSALS[result], dead_letter=result == Result.BAD_TEMPLATE)
    if result in _NOT_THE_MESSAGES_FAULT:
        # Its circuit is open meanwhile, so the row can be due at once and try another.
        wait = (1 if outcome.retry_after is None else outcome.retry_after) if outcome.local else 0
        return RetryDecision(
            Status.PENDING, _NOT_THE_MESSAGES_FAULT[result], wait, uses_attempt=False
        )

    in_round = attempt - earlier_attempts
    last = in_round >= type.max_attempts
    wait = max(_backoff(type, in_round), outcome.retry_after or 0)
    if result == Result.UNKNOWN:
        # With `local` the trouble is this very message, so a copy would only meet it again.
        if last or holds or outcome.local:
            return RetryDecision(Status.UNKNOWN, silence, dead_letter=True)
        return RetryDecision(Status.PENDING, silence, wait, resend=True)
    if last:
        return RetryDecision(failed, Reason.RETRIES_EXHAUSTED, dead_letter=True)
    return RetryDecision(Status.PENDING, Reason.PROVIDER_ERROR, wait)


def _backoff(type: NotificationType, attempt: int) -> float:
    longest = min(type.retry_seconds * 2 ** (attempt - 1), LONGEST_BACKOFF_SECONDS)
    return longest * random.uniform(0.5, 1)
