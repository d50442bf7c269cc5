"""Writes outcomes to their deliveries, with the retries and records that follow from them."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from functools import reduce

import orjson
from django.utils import timezone

from notifier import channels, deliveries
from notifier.codes import Reason, Status
from notifier.models import DeadLetter, Event
from notifier.notifications import work_list
from notifier.notifications.work_list import Work
from notifier.people import suppressions
from notifier.providers.base import Outcome, Result
from notifier.sending import policy
from notifier.sending.policy import SENT, Ruling
from notifier.sending.work import Attempt
from notifier.sql import Statements

SQL = Statements(__file__)

Answer = tuple[Attempt, Outcome]
_Ruled = tuple[Attempt, Outcome, Ruling]


def clean(text: str, limit: int = 500) -> str:
    """A provider's words, made safe to store."""
    return text[:limit].replace("\0", "").encode(errors="replace").decode()


def store(answers: Sequence[Answer], silence: Reason = Reason.NO_ANSWER) -> None:
    """Stores outcomes. The caller's transaction must have locked their single notifications."""
    groups: defaultdict[tuple[int, date, int], list[_Ruled]] = defaultdict(list)
    for attempt, outcome in answers:
        ruling = SENT
        if outcome.result is not Result.ACCEPTED:
            type = attempt.target.notification.type
            if attempt.target.notification.secret:
                outcome = _without_secrets(outcome, attempt.target.notification.data)
            ruling = policy.rule(
                type,
                outcome,
                attempt.number,
                earlier_attempts=attempt.target.earlier_attempts,
                is_resend=attempt.is_resend,
                silence=silence,
            )
        # A worker that was frozen may hold two answers for one delivery, under two leases.
        group = (
            attempt.key.channel,
            attempt.key.day,
            attempt.is_retry and attempt.target.batch.lease,
        )
        groups[group].append((attempt, outcome, ruling))
    for (channel, day, _), ruled in groups.items():
        overtaken = _update(channel, day, ruled)
        for position in sorted(overtaken, reverse=True):
            attempt, outcome, ruling = ruled[position - 1]
            if ruling is SENT:
                _accept_late(attempt, outcome)
            else:
                del ruled[position - 1]
        if channels.of(channel).indexes_message_ids:
            _index_message_ids(ruled)
        troubled = [
            (attempt, outcome, ruling)
            for attempt, outcome, ruling in ruled
            if ruling is not SENT or attempt.is_retry or attempt.target.fallback
        ]
        if troubled:
            _write_events(troubled)
            _schedule_retries(troubled)
            _write_dead_letters(troubled)
            _suppress(troubled)


def _without_secrets(outcome: Outcome, data: object) -> Outcome:
    """Masks a secret's values in the provider's words, which may quote the message."""
    if isinstance(data, dict | list):
        return reduce(_without_secrets, data.values() if isinstance(data, dict) else data, outcome)
    text = "" if data is None else str(data)
    return outcome._replace(detail=outcome.detail.replace(text, "•••")) if text else outcome


def _update(channel: int, day: date, ruled: list[_Ruled]) -> list[int]:
    attempts, answers, rulings = zip(*ruled, strict=True)
    recipients, notifications, _, addresses, _ = zip(*[a.key for a in attempts], strict=True)
    statuses, reasons, _, _, resends, _ = zip(*rulings, strict=True)
    return SQL.column(
        "record",
        channel=int(channel),
        day=day,
        recipients=recipients,
        notifications=notifications,
        addresses=addresses,
        leases=[attempt.target.batch.lease for attempt in attempts],
        statuses=statuses,
        reasons=reasons,
        attempts=[attempt.number - (not ruling.uses_attempt) for attempt, _, ruling in ruled],
        resends=resends,
        confirmed=[ruling is SENT and _confirms(attempt) for attempt, _, ruling in ruled],
        message_ids=orjson.dumps([_message_id(outcome) for outcome in answers]).decode(),
    )


def _confirms(attempt: Attempt) -> bool:
    """Whether acceptance counts as confirmation, as it does where no receipt will come."""
    return attempt.account is not None and not attempt.account.settings.receipts


def _message_id(outcome: Outcome) -> str | None:
    text = outcome.message_id
    return text if not text or (text.isprintable() and len(text) < 256) else clean(text, 255)


def _accept_late(attempt: Attempt, outcome: Outcome) -> None:
    """Marks a delivery as sent when its worker reports that after losing its lease."""
    delivery = deliveries.lock(attempt.key)
    if delivery and delivery.status in (Status.UNKNOWN, Status.PENDING):
        settled = delivery._replace(message_id=_message_id(outcome), confirmed=_confirms(attempt))
        deliveries.resolve(settled, Status.SENT)


def _index_message_ids(ruled: list[_Ruled]) -> None:
    rows = [(*a.key, a.number, _message_id(o)) for a, o, _ in ruled if o.message_id]
    if rows:
        SQL.run("add_provider_messages", rows=orjson.dumps(rows).decode())


def _write_events(ruled: list[_Ruled]) -> None:
    Event.objects.bulk_create(
        Event(
            **Event.columns(attempt.key),
            kind=Event.Kind.FALLBACK if attempt.target.fallback else Event.Kind.ATTEMPT,
            status=ruling.status,
            reason=ruling.reason,
            account=attempt.account.name if attempt.account else "",
            detail=clean(outcome.detail),
        )
        for attempt, outcome, ruling in ruled
    )


def _schedule_retries(ruled: list[_Ruled]) -> None:
    now = timezone.now()
    work_list.add(
        _retry(attempt, now + timedelta(seconds=ruling.wait))
        for attempt, _, ruling in ruled
        if ruling.status == Status.PENDING
    )


def _retry(attempt: Attempt, due_at: datetime) -> Work:
    key, target, type = attempt.key, attempt.target, attempt.target.notification.type
    return Work(
        key.notification,
        key.recipient,
        key.channel,
        type.priority,
        min(due_at, target.notification.expires_at),
        key.address,
        target.fanout,
        target.chunk,
        policy.attempts_before_round(type, attempt.number, target.earlier_attempts),
    )


def _write_dead_letters(ruled: list[_Ruled]) -> None:
    DeadLetter.objects.bulk_create(
        (
            DeadLetter(**DeadLetter.columns(a.key), status=ruling.status, detail=clean(o.detail))
            for a, o, ruling in ruled
            if ruling.dead_letter
        ),
        ignore_conflicts=True,
    )


def _suppress(ruled: list[_Ruled]) -> None:
    dead_tokens = {}
    for attempt, outcome, _ in ruled:
        if outcome.result == Result.OPTED_OUT and attempt.account:
            suppressions.note_stop(attempt.address, attempt.account.settings.provider.sender)
        elif outcome.result == Result.DEAD_ADDRESS and channels.of(attempt.key.channel).has_devices:
            dead_tokens[attempt.key.address] = outcome.since
        elif outcome.result == Result.DEAD_ADDRESS:
            suppressions.note_dead(attempt.address, attempt.key.channel)
    suppressions.retire_tokens(dead_tokens)
