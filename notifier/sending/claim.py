"""The last gate: one statement decides, and takes the dedupe key, right before the call."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from django.db import IntegrityError
from psycopg.errors import CheckViolation

from notifier import partitions
from notifier.accounts import LiveAccount
from notifier.codes import Status
from notifier.models import Event
from notifier.sending.work import Attempt, Batch
from notifier.sql import Statements

SQL = Statements("sending")
_HELD = -1


class Claimed(NamedTuple):
    to_send: list[Attempt]
    # Nothing was written for these: they were paused, or prepared from data that has changed.
    held: list[Attempt]
    # Refused with a reason, or already dealt with.
    ended: list[Attempt]


def claim(batch: Batch, attempts: Sequence[Attempt], account: LiveAccount | None) -> Claimed:
    """Without an account, the attempts all carry a verdict, which is recorded."""
    claimed = Claimed([], [], [])
    for day, group in _rounds(batch, attempts):
        stopped = _run(batch, day, group, account)
        if not stopped:
            claimed.to_send.extend(group)
            continue
        for position, attempt in enumerate(group, 1):
            if position not in stopped:
                claimed.to_send.append(attempt)
            else:
                (claimed.held if stopped[position] == _HELD else claimed.ended).append(attempt)
        _explain([a for at, a in enumerate(group, 1) if a.detail and stopped[at] == a.verdict])
    return claimed


def _rounds(batch: Batch, attempts: Sequence[Attempt]) -> list[tuple[date, Sequence[Attempt]]]:
    """One statement can write to one day, and count one notification against a person's cap."""
    if batch.in_chunk:
        return [(attempts[0].key.day, attempts)]
    rounds: defaultdict[tuple[int, date], list[Attempt]] = defaultdict(list)
    turns: dict[tuple[int, int], int] = {}
    taken: Counter[tuple[int, int]] = Counter()
    seen = set()
    for attempt in attempts:
        key, type = attempt.key, attempt.target.notification.type
        if type.cap_count and key[:2] not in turns:
            turns[key[:2]] = taken[key.recipient, type.pk]
            taken[key.recipient, type.pk] += 1
        turn = turns.get(key[:2], 0)
        while (turn, key) in seen:
            turn += 1
        seen.add((turn, key))
        rounds[turn, key.day].append(attempt)
    return [(day, group) for (_, day), group in sorted(rounds.items())]


def _run(
    batch: Batch, day: date, attempts: Sequence[Attempt], account: LiveAccount | None
) -> dict[int, int]:
    """The reason of each attempt that is not to be sent, by its position from 1."""
    # What many rows share is sent once, and named by its position.
    runs: dict[tuple[int, int, int, int], int] = {}
    facts: dict[str | None, int] = {}
    run_numbers = [
        runs.setdefault(
            (a.key[1], a.target.notification.revision, a.target.fanout, a.target.chunk),
            len(runs) + 1,
        )
        for a in attempts
    ]
    fact_numbers = [facts.setdefault(a.facts, len(facts) + 1) for a in attempts]
    notifications, revisions, fanouts, chunks = map(list, zip(*runs, strict=True))
    parameters = {
        "lease": batch.lease,
        "channel": batch.channel.value,
        "in_chunk": batch.in_chunk,
        "day": day,
        "account": account.id if account else 0,
        "sender": account.settings.provider.sender if account else "",
        "notifications": notifications,
        "revisions": revisions,
        "fanouts": fanouts,
        "chunks": chunks,
        "facts": list(facts),
        "runs": run_numbers,
        "fact_numbers": fact_numbers,
        "recipients": [a.key.recipient for a in attempts],
        "addresses": [a.key.address for a in attempts],
        "templates": [a.template for a in attempts],
        "numbers": [a.number for a in attempts],
        "retries": [a.is_retry for a in attempts],
        "verdicts": [a.verdict for a in attempts],
    }
    try:
        return dict(SQL.rows("claim", **parameters))
    except IntegrityError as error:
        # This is how PostgreSQL says that the day has no partition.
        if not isinstance(error.__cause__, CheckViolation):
            raise
    partitions.create(day)
    return dict(SQL.rows("claim", **parameters))


def _explain(attempts: list[Attempt]) -> None:
    Event.objects.bulk_create(
        Event(
            **Event.columns(attempt.key),
            kind=Event.Kind.ATTEMPT,
            status=Status.FAILED,
            reason=attempt.verdict,
            detail=attempt.detail,
        )
        for attempt in attempts
    )
