"""Stores outcomes as they come, renews leases, and closes the work that has ended."""

import logging
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable
from functools import cache, partial

from django.conf import settings
from django.db import InterfaceError, InternalError, OperationalError, connection, transaction
from psycopg.errors import ReadOnlySqlTransaction

from notifier import accounts, deliveries, pending
from notifier.accounts import LiveAccount, rate_limits
from notifier.notifications import finalizing
from notifier.pending import Requeue
from notifier.providers.base import Outcome, Result
from notifier.sending import costs, declines, journal, latency, outcomes
from notifier.sending.outcomes import Answer
from notifier.sending.work import Attempt, Batch, Target
from notifier.sql import Statements

logger = logging.getLogger(__name__)
SQL = Statements(__file__)

# Waiting a moment turns many small transactions into one.
_LINGER_SECONDS = 0.06
# Nobody waits for a chunk's outcomes. But those not stored when a worker dies become unknown.
_CHUNKS_LINGER_SECONDS = 0.15


class Recorder:
    def __init__(self) -> None:
        self._answers: deque[Answer] = deque()
        self._batches: set[Batch] = set()
        self._lock = threading.Lock()
        self._has_work = threading.Event()
        threading.Thread(target=self._run, name="recorder", daemon=True).start()

    def watch(self, batch: Batch) -> None:
        with self._lock:
            self._batches.add(batch)

    def abandon(self, batch: Batch) -> None:
        with self._lock:
            self._batches.discard(batch)

    def record(self, attempt: Attempt, outcome: Outcome) -> None:
        self._answers.append((attempt, outcome))
        if not self._has_work.is_set():
            self._has_work.set()

    def seal(self, batch: Batch) -> None:
        """Note that no more calls will be made for this batch."""
        batch.sealed = True
        self._has_work.set()

    def flush(self, timeout: float) -> bool:
        """Wait for every batch to close, and return False if one has not in time."""
        deadline = time.monotonic() + timeout
        while self._batches and time.monotonic() < deadline:
            time.sleep(0.002)
        return not self._batches

    def _run(self) -> None:
        while True:
            if self._has_work.wait(settings.NOTIFIER_LEASE_SECONDS / 8):
                with self._lock:
                    only_chunks = all(batch.is_one_notification for batch in self._batches)
                time.sleep(_CHUNKS_LINGER_SECONDS if only_chunks else _LINGER_SECONDS)
            self._has_work.clear()
            with self._lock:
                batches = list(self._batches)
            try:
                self._step(batches)
            except Exception:
                logger.exception("Could not record outcomes; recovery will take over")
                for batch in batches:
                    self.abandon(batch)
                connection.close()

    def _step(self, batches: list[Batch]) -> None:
        # A sealed batch gets no more calls, so a row of it that has none has ended.
        sealed = [batch for batch in batches if batch.sealed]
        answers = [self._answers.popleft() for _ in range(len(self._answers))]
        for attempt, _ in answers:
            attempt.target.batch.calls.discard(attempt)
        ended = [row for batch in sealed for row in _take_ended_rows(batch)]
        closed = [batch for batch in sealed if not batch.calls]

        by_account = _by_account(answers)
        try:
            _report(answers, by_account)
        except Exception:
            logger.exception("Could not report outcomes")
            connection.close_if_unusable_or_obsolete()
        _persist(partial(_renew, batches))
        if answers or ended or closed:
            _store_with_fallback(answers, ended, closed)
            _persist(partial(_note_faults, by_account))
        for batch in closed:
            self.abandon(batch)


def _take_ended_rows(batch: Batch) -> list[Target]:
    busy = {attempt.target for attempt in batch.calls} if batch.rows else set()
    ended = [row for row in batch.rows if row not in busy]
    batch.rows = [row for row in batch.rows if row in busy]
    return ended


def _by_account(answers: list[Answer]) -> dict[LiveAccount, list[Answer]]:
    by_account = defaultdict(list)
    for answer in answers:
        if account := answer[0].account:
            by_account[account].append(answer)
    return by_account


def _report(answers: list[Answer], by_account: dict[LiveAccount, list[Answer]]) -> None:
    """Report outcomes to the circuit breakers, the metrics and the log."""
    for account, own in by_account.items():
        results = [outcome for _, outcome in own]
        rate_limits.report(account, results, declines.declined_since_acceptance(own))
        costs.observe(account, own)
    latency.observe(answers)
    journal.note(answers)


def _store_with_fallback(answers: list[Answer], ended: list[Target], closed: list[Batch]) -> None:
    """Store outcomes together or, if that fails, one by one, and a bad one without its details."""
    if _stored(answers, ended, closed):
        return
    troubled = set()
    for attempt, outcome in answers:
        bare = Outcome(outcome.result, maybe_taken=outcome.maybe_taken)
        if not (_stored([(attempt, outcome)], [], []) or _stored([(attempt, bare)], [], [])):
            troubled.add(attempt.target.batch)
    troubled |= {target.batch for target in ended if not _stored([], [target], [])}
    troubled |= {
        batch for batch in closed if batch not in troubled and not _stored([], [], [batch])
    }
    # Their leases lapse, and recovery deals with what is left of them.
    for batch in troubled:
        get().abandon(batch)


def _stored(answers: list[Answer], ended: list[Target], closed: list[Batch]) -> bool:
    try:
        _persist(partial(_store, answers, ended, closed))
    except Exception:
        logger.exception("Could not store outcomes")
        return False
    return True


def _persist(write: Callable[[], None]) -> None:
    """Repeat a write for as long as the database is away, since outcomes exist nowhere else."""
    wait = 0.0
    while True:
        try:
            return write()
        except (OperationalError, InterfaceError, InternalError) as error:
            # After a failover, this session may be with a server that has become a standby.
            is_standby = isinstance(error.__cause__, ReadOnlySqlTransaction)
            if isinstance(error, InternalError) and not is_standby:
                raise
            logger.warning("Waiting for the database: %s", error)
            connection.close()
            time.sleep(wait)
            wait = 0.5


def _renew(batches: list[Batch]) -> None:
    now, seconds = time.monotonic(), settings.NOTIFIER_LEASE_SECONDS
    if ageing := {
        batch.lease: batch for batch in batches if batch.held_until < now + seconds * 0.75
    }:
        for lease in SQL.column("renew_leases", leases=list(ageing), seconds=seconds):
            ageing[lease].held_until = now + seconds


@transaction.atomic
def _store(answers: list[Answer], ended: list[Target], closed: list[Batch]) -> None:
    # In the order of locks: lease, notification, delivery, pending row, chunk.
    still_held = (
        SQL.column("end_leases", leases=[batch.lease for batch in closed]) if closed else []
    )
    targets = [attempt.target for attempt, _ in answers if attempt.target.pending] + ended
    singles = finalizing.lock(target.notification.id for target in targets if not target.fanout)
    outcomes.store(answers)
    _close_rows(ended)
    finalizing.finalize(singles)
    deliveries.mark_stale(target.chunk for target in targets)
    for batch in closed:
        if batch.lease in still_held:
            batch.close()


def _close_rows(targets: list[Target]) -> None:
    done = [target for target in targets if target not in target.batch.deferred]
    pending.delete_leased(
        [target.pending for target in done], (target.batch.lease for target in done)
    )
    pending.requeue(
        [
            Requeue(
                t.pending,
                t.batch.lease,
                0 if t in t.batch.readdressed else t.address,
                due_at,
                t.batch.waits_for.get(t, 0),
            )
            for t in targets
            if (due_at := t.batch.deferred.get(t))
        ]
    )


def _note_faults(by_account: dict[LiveAccount, list[Answer]]) -> None:
    for account, answers in by_account.items():
        by_result = {answer[1].result: answer for answer in answers}
        fault = by_result.get(Result.MISCONFIGURED)
        if Result.DECLINED in by_result and rate_limits.recent_results(account).declines_everyone:
            fault = fault or by_result[Result.DECLINED]
        if fault:
            if accounts.note_fault(account, outcomes.provider_text(*fault) or "Refused"):
                logger.error("The provider refuses account %s; the admin says why", account.name)
        elif account.fault and Result.ACCEPTED in by_result:
            accounts.clear_fault(account)


@cache
def get() -> Recorder:
    """Return this process's recorder.

    It starts on first use, which is after the worker has forked.
    """
    return Recorder()
