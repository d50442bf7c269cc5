"""A span for each provider call of a traced notification. A fan-out has its counts instead."""

from opentelemetry.trace import SpanKind

from notifier.codes import Channel
from notifier.delivery_keys import public_id
from notifier.providers.base import Outcome, Result
from notifier.sending.work import Attempt
from notifier.tracing import spans


def record(attempt: Attempt, account: str, outcome: Outcome, started_ns: int) -> None:
    """Record a call that has just ended."""
    target = attempt.target
    if target.fanout or not (spans.are_on() and (traceparent := target.notification.traceparent)):
        return
    channel, result = Channel(attempt.key.channel).code, outcome.result.value
    # The provider's own words are left out: they often quote the address.
    attributes: dict[str, str | int] = {
        "notifier.notification_id": public_id(attempt.key.notification, attempt.key.recipient),
        "notifier.type": target.notification.type.key,
        "notifier.priority": attempt.priority.code,
        "notifier.channel": channel,
        "notifier.account": account,
        "notifier.kind": target.kind.code,
        "notifier.attempt": attempt.number,
        "notifier.outcome": result,
    }
    error_type = None if outcome.result is Result.ACCEPTED else result
    spans.record(
        f"send {channel}", SpanKind.CLIENT, traceparent, started_ns, attributes, error_type
    )
