"""Writes outcomes to their deliveries, with the retries and records that follow from them."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from functools import reduce

import orjson
from django.utils import timezone

from notifier import channels, deliveries, pending
from notifier.accounts import LiveAccount
from notifier.channels.spec import ChannelSpec
from notifier.codes import Metric, PendingKind, Reason, Status
from notifier.deliveries import writes
from notifier.models import DeadLetter, DeliveryEvent, Recipient
from notifier.pending import NewPending
from notifier.people import preferences, suppressions
from notifier.providers.base import Outcome, Result
from notifier.sending import declines, policy
from notifier.sending.policy import SENT, RetryDecision
from notifier.sending.work import Attempt, Batch
from notifier.sql import Statements
from notifier.stats import journal

SQL = Statements(__file__)

Answer = tuple[Attempt, Outcome]
_Decided = tuple[Attempt, Outcome, RetryDecision]


def clean(text: str, limit: int = 500) -> str:
    """Make a provider's text safe to store."""
    return text[:limit].replace("\0", "").encode(errors="replace").decode()


def source_of(account: LiveAccount) -> str:
    """Return the source that a person's history gives for a choice that a provider reports."""
    return f"the account {account.name}"


def store(answers: Sequence[Answer], silence: Reason = Reason.NO_ANSWER) -> None:
    """Store outcomes. The caller's transaction must have locked their single notifications."""
    answers = _store_usual(answers)
    groups: defaultdict[tuple[int, date, int], list[_Decided]] = defaultdict(list)
    refusals = declines.refusals(
        a.key for a, outcome in answers if outcome.result is Result.DECLINED
    )
    for attempt, outcome in answers:
        decision = SENT
        if outcome.result is not Result.ACCEPTED:
            outcome = outcome._replace(detail=provider_text(attempt, outcome))
            decision = _decide(attempt, outcome, refusals.get(attempt.key, {}), silence)
        # A worker that was frozen may hold two answers for one delivery, under two leases.
        group = (
            attempt.key.channel,
            attempt.key.day,
            attempt.is_retry and attempt.target.batch.lease,
        )
        groups[group].append((attempt, outcome, decision))
    for (channel, day, _), decided in groups.items():
        overtaken = _update(channel, day, decided)
        # A receipt may have come first, and it does not tell the sender or the cost.
        unanswered = [decided[at - 1] for at in overtaken if not decided[at - 1][1].message_id]
        for position in sorted(overtaken, reverse=True):
            attempt, outcome, decision = decided[position - 1]
            if decision is not SENT or not _accept_late(attempt, outcome):
                del decided[position - 1]
        if channels.spec_for(channel).indexes_message_ids:
            _index_message_ids(decided + unanswered, channels.spec_for(channel))
        troubled = [
            (attempt, outcome, decision)
            for attempt, outcome, decision in decided
            if decision is not SENT
            or attempt.is_retry
            or attempt.target.kind == PendingKind.FALLBACK
        ]
        if troubled:
            _write_events(troubled)
            _schedule_retries(troubled)
            _write_dead_letters(troubled)
            _suppress(troubled)


def _store_usual(answers: Sequence[Answer]) -> list[Answer]:
    """Store a chunk's acceptances, from which nothing else follows. Return the other answers."""
    usual: defaultdict[tuple[Batch, LiveAccount | None], dict[int, Answer]] = defaultdict(dict)
    others = []
    for answer in answers:
        attempt, outcome = answer
        batch = attempt.target.batch
        if (
            batch.is_one_notification
            and outcome.result is Result.ACCEPTED
            and not attempt.is_retry
            and not channels.spec_for(batch.channel).indexes_message_ids
        ):
            usual[batch, attempt.account][attempt.key.address] = answer
        else:
            others.append(answer)
    for by_address in usual.values():
        others += [by_address[overtaken] for overtaken in _accept(by_address)]
    return others


def _accept(by_address: dict[int, Answer]) -> list[int]:
    """Store one chunk's acceptances, and return the addresses that its lease has lost."""
    first, _ = next(iter(by_address.values()))
    message_ids = {address: _message_id(outcome) for address, (_, outcome) in by_address.items()}
    keys = [attempt.key for attempt, _ in by_address.values()]
    return writes.accept(keys, message_ids, first.target.batch.lease, _confirms(first))


def _decide(
    attempt: Attempt, outcome: Outcome, refused_by: declines.RefusedBy, silence: Reason
) -> RetryDecision:
    if outcome.result is Result.DECLINED:
        return declines.decide(attempt, outcome, refused_by)
    return policy.decide(
        attempt.target.notification.type,
        outcome,
        attempt.number,
        earlier_attempts=attempt.target.earlier_attempts,
        is_resend=attempt.is_resend,
        silence=silence,
    )


def provider_text(attempt: Attempt, outcome: Outcome) -> str:
    """Return the provider's text about an attempt, safe to store and to show."""
    notification = attempt.target.notification
    masked = _without_secrets(outcome, notification.data) if notification.secret else outcome
    return clean(masked.detail)


def _without_secrets(outcome: Outcome, data: object) -> Outcome:
    """Mask a secret's values in the provider's words, which may quote the message."""
    if isinstance(data, dict | list):
        return reduce(_without_secrets, data.values() if isinstance(data, dict) else data, outcome)
    text = "" if data is None else str(data)
    return outcome._replace(detail=outcome.detail.replace(text, "•••")) if text else outcome


def _update(channel: int, day: date, decided: list[_Decided]) -> list[int]:
    attempts, answers, decisions = zip(*decided, strict=True)
    recipients, notifications, _, addresses, _ = zip(*[a.key for a in attempts], strict=True)
    statuses, reasons, _, _, resends, _ = zip(*decisions, strict=True)
    return writes.record(
        channel=int(channel),
        day=day,
        recipients=recipients,
        notifications=notifications,
        addresses=addresses,
        leases=[attempt.target.batch.lease for attempt in attempts],
        statuses=statuses,
        reasons=reasons,
        attempts=[attempt.number - (not decision.uses_attempt) for attempt, _, decision in decided],
        resends=resends,
        confirmed=[decision is SENT and _confirms(attempt) for attempt, _, decision in decided],
        message_ids=orjson.dumps([_message_id(outcome) for outcome in answers]).decode(),
    )


def _confirms(attempt: Attempt) -> bool:
    """Return whether acceptance counts as confirmation, as it does where no receipt will come."""
    return attempt.account is not None and not attempt.account.settings.receipts


def _message_id(outcome: Outcome) -> str | None:
    text = outcome.message_id
    return text if not text or (text.isprintable() and len(text) < 256) else clean(text, 255)


def _accept_late(attempt: Attempt, outcome: Outcome) -> bool:
    """Store an acceptance that a receipt or recovery has overtaken.

    Return False if the person is erased.
    """
    delivery = deliveries.lock(attempt.key)
    is_known = Recipient.objects.filter(pk=attempt.key.recipient).exists()
    if delivery and delivery.is_in_doubt:
        message_id = _message_id(outcome) if is_known else None
        settled = delivery._replace(message_id=message_id, confirmed=_confirms(attempt))
        writes.resolve(settled, Status.SENT)
    return is_known


def _index_message_ids(decided: list[_Decided], spec: ChannelSpec) -> None:
    rows = [
        (*a.key, a.number, _message_id(outcome) or "", _sender(a), spec.segments(a.content))
        for a, outcome, _ in decided
        # Without an id too, as a receipt may yet show that it was taken.
        if outcome.message_id or outcome.maybe_taken or outcome.result is Result.UNKNOWN
    ]
    if rows:
        SQL.run("add_provider_messages", rows=orjson.dumps(rows).decode())


def _sender(attempt: Attempt) -> str:
    own = attempt.account.settings.provider.sender if attempt.account else ""
    return clean(attempt.content.sender or own, 400)


def _write_events(decided: list[_Decided]) -> None:
    DeliveryEvent.objects.bulk_create(
        DeliveryEvent(
            **DeliveryEvent.columns(attempt.key),
            kind=DeliveryEvent.Kind.FALLBACK
            if attempt.target.kind == PendingKind.FALLBACK
            else DeliveryEvent.Kind.ATTEMPT,
            status=decision.status,
            reason=decision.reason,
            account=attempt.account.name if attempt.account else "",
            detail=clean(outcome.detail),
        )
        for attempt, outcome, decision in decided
    )


def _schedule_retries(decided: list[_Decided]) -> None:
    now = timezone.now()
    pending.add(
        _retry(attempt, now + timedelta(seconds=decision.wait))
        for attempt, _, decision in decided
        if decision.status == Status.PENDING
    )


def _retry(attempt: Attempt, due_at: datetime) -> NewPending:
    target = attempt.target
    return NewPending.retry(
        target.notification,
        attempt.key,
        due_at,
        fanout=target.fanout,
        chunk=target.chunk,
        earlier_attempts=target.earlier_attempts,
    )


def _write_dead_letters(decided: list[_Decided]) -> None:
    DeadLetter.objects.bulk_create(
        (
            DeadLetter(**DeadLetter.columns(a.key), status=decision.status, detail=clean(o.detail))
            for a, o, decision in decided
            if decision.dead_letter
        ),
        ignore_conflicts=True,
    )


def _suppress(decided: list[_Decided]) -> None:
    dead_tokens = {}
    for attempt, outcome, _ in decided:
        has_left = False
        if outcome.result == Result.OPTED_OUT and attempt.account:
            provider = attempt.account.settings.provider
            has_left = suppressions.note_stop(attempt.address, provider.sender, provider.channel)
        elif outcome.result == Result.UNSUBSCRIBED and attempt.account:
            source = source_of(attempt.account)
            has_left = preferences.unsubscribe_address(
                attempt.address, attempt.key.channel, source=source
            )
        elif (
            outcome.result == Result.DEAD_ADDRESS
            and channels.spec_for(attempt.key.channel).has_devices
        ):
            dead_tokens[attempt.key.address] = outcome.since
        elif outcome.result == Result.DEAD_ADDRESS:
            suppressions.note_dead(attempt.address, attempt.key.channel)
        if has_left and attempt.account:
            journal.add(Metric.OPT_OUTS, attempt.key.channel, account=attempt.account.name)
    suppressions.retire_tokens(dead_tokens)
