"""The last check before a call: one statement decides whether to send, and writes the delivery."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from django.db import DataError, IntegrityError, transaction
from psycopg.errors import CheckViolation

from notifier import channels
from notifier.accounts import LiveAccount
from notifier.codes import Reason, Status
from notifier.deliveries import partitions, writes
from notifier.models import DeliveryEvent
from notifier.sending import inbox_items, poison
from notifier.sending.outcomes import clean
from notifier.sending.work import Attempt, Batch

_HELD = -1


class Claimed(NamedTuple):
    to_send: list[Attempt]
    # Nothing was written for these: they were paused, or prepared from data that has changed.
    held: list[Attempt]
    # Refused with a reason, already dealt with, or put into an inbox.
    ended: list[Attempt]


def claim(batch: Batch, attempts: Sequence[Attempt], account: LiveAccount | None) -> Claimed:
    """Claim attempts for an account. With none, it records skip reasons and writes inbox items."""
    claimed = Claimed([], [], [])
    for group in batch.claim_groups(attempts):
        try:
            stopped = _run(batch, group, account)
        except (DataError, ValueError) as error:
            for total, part in zip(
                claimed, _claim_apart(batch, group, account, error), strict=True
            ):
                total.extend(part)
            continue
        if not stopped:
            claimed.to_send.extend(group)
            continue
        for position, attempt in enumerate(group, 1):
            if position not in stopped:
                claimed.to_send.append(attempt)
            else:
                (claimed.held if stopped[position] == _HELD else claimed.ended).append(attempt)
        _explain([a for at, a in enumerate(group, 1) if a.detail and stopped[at] == a.skip_reason])
    return claimed


def _claim_apart(
    batch: Batch, attempts: Sequence[Attempt], account: LiveAccount | None, error: Exception
) -> Claimed:
    """Claim a group in halves, so that only the attempt that PostgreSQL refuses fails."""
    if len(attempts) > 1:
        middle = len(attempts) // 2
        halves = claim(batch, attempts[:middle], account), claim(batch, attempts[middle:], account)
        return Claimed(*(first + second for first, second in zip(*halves, strict=True)))
    [attempt] = attempts
    if attempt.skip_reason == Reason.INTERNAL_ERROR:
        raise error
    fault = poison.describe(error, attempt.target.notification)
    failed = attempt.skipped(Reason.INTERNAL_ERROR, fault)
    return claim(batch, [failed._replace(variables=None, template=0)], None)


def _run(batch: Batch, attempts: Sequence[Attempt], account: LiveAccount | None) -> dict[int, int]:
    """Return the reason of each attempt that is not to be sent, by its position from 1."""
    # What many rows share is sent once, and named by its position.
    runs: dict[tuple[int, int, int, int], int] = {}
    variables: dict[str | None, int] = {}
    run_numbers = [
        runs.setdefault(
            (a.key[1], a.target.notification.revision, a.target.fanout, a.target.chunk),
            len(runs) + 1,
        )
        for a in attempts
    ]
    variables_indexes = [variables.setdefault(a.variables, len(variables) + 1) for a in attempts]
    notifications, revisions, fanouts, chunks = map(list, zip(*runs, strict=True))
    day = attempts[0].key.day
    count_segments = channels.spec_for(batch.channel).count_segments
    parameters = {
        "lease": batch.lease,
        "channel": batch.channel.value,
        "records_stops": batch.records_stops,
        "day": day,
        "account": account.id if account else 0,
        "sender": account.settings.provider.sender if account else "",
        "notifications": notifications,
        "revisions": revisions,
        "fanouts": fanouts,
        "chunks": chunks,
        "variables": list(variables),
        "runs": run_numbers,
        "variables_indexes": variables_indexes,
        "recipients": [a.key.recipient for a in attempts],
        "addresses": [a.key.address for a in attempts],
        "templates": [a.template for a in attempts],
        "numbers": [a.number for a in attempts],
        "retries": [a.is_retry for a in attempts],
        "skip_reasons": [a.skip_reason for a in attempts],
        "segments": [count_segments(a.content) for a in attempts] if count_segments else [],
    }
    try:
        return _write(attempts, parameters)
    except IntegrityError as error:
        # This is how PostgreSQL says that the day has no partition.
        if not isinstance(error.__cause__, CheckViolation):
            raise
    partitions.create(day)
    return _write(attempts, parameters)


def _write(attempts: Sequence[Attempt], parameters: dict[str, Any]) -> dict[int, int]:
    if not channels.spec_for(parameters["channel"]).is_stored:
        return writes.claim(**parameters)
    with transaction.atomic():
        stopped = writes.claim(**parameters)
        inbox_items.write([a for position, a in enumerate(attempts, 1) if position not in stopped])
    return dict.fromkeys(range(1, len(attempts) + 1), Reason.NONE.value) | stopped


def _explain(attempts: list[Attempt]) -> None:
    DeliveryEvent.objects.bulk_create(
        DeliveryEvent(
            **DeliveryEvent.columns(attempt.key),
            kind=DeliveryEvent.Kind.ATTEMPT,
            status=Status.FAILED,
            reason=attempt.skip_reason,
            detail=clean(attempt.detail),
        )
        for attempt in attempts
    )
