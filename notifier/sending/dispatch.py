"""Takes rate-limit tokens for prepared attempts, claims them, and hands them to the sender."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import cache

import orjson
from django.utils import timezone

from notifier import channels
from notifier.accounts import LiveAccount, rate_limits
from notifier.accounts.rate_limits import Grant, Rank
from notifier.codes import Priority
from notifier.sending import recorder, sender
from notifier.sending.claim import claim
from notifier.sending.work import Attempt, Batch, Route, Target
from notifier.sql import Statements

_ROOM_POLL_SECONDS = 0.005
_LONGEST_SETBACK_SECONDS = 30

SQL = Statements(__file__)


@contextmanager
def holding(batch: Batch) -> Iterator[None]:
    """Keep the lease alive until the batch's last outcome is recorded.

    After an error the lease is left to lapse, and recovery takes over as if the worker had died.
    """
    recorder.get().watch(batch)
    try:
        yield
    except BaseException:
        recorder.get().abandon(batch)
        raise
    recorder.get().seal(batch)


class Dispatch:
    """Sends what it can before a deadline, and defers the other targets."""

    def __init__(self, batch: Batch, deadline: float) -> None:
        self._batch = batch
        self._spec = channels.spec_for(batch.channel)
        self._deadline = deadline
        self.progressed = False
        self.met_open_circuit = False

    def run(self, targets: Sequence[Target], attempts: Sequence[Attempt]) -> None:
        # Each line has the attempts that have the same rank and the same accounts to try.
        lines: defaultdict[tuple[Rank, Route], list[Attempt]] = defaultdict(list)
        without_call = []
        for attempt in attempts:
            if not attempt.route:
                without_call.append(attempt)
            else:
                lines[_rank(attempt.priority, attempt.target.fanout > 0), attempt.route].append(
                    attempt
                )
        self._batch.begin(targets, attempts)
        if without_call:
            self._claim(without_call, None)
        while lines:
            wait = min(self._advance(line, *key) for key, line in lines.items())
            lines = defaultdict(list, {key: line for key, line in lines.items() if line})
            if not lines or time.monotonic() + wait > self._deadline:
                break
            time.sleep(wait)
        if lines:
            # Giving the rows back any sooner would only have them taken again at once.
            time.sleep(max(0.0, self._deadline - time.monotonic()))
        for line in lines.values():
            self._defer(line)

    def _advance(self, line: list[Attempt], rank: Rank, route: Route) -> float:
        """Send as many attempts as the accounts allow now, and return the wait for more."""
        # On a starved machine, tokens taken for later would all be spent in the same instant.
        if not self._spec.takes_bursts and sender.get().is_behind():
            return _ROOM_POLL_SECONDS
        grants = []
        for account in route:
            limit = self._batch.call_limit(account.settings.provider.concurrency)
            room = limit - sender.get().under_way(account)
            if room < max(1, min(len(line), limit // 4)):
                if not self._batch.passes_full_accounts:
                    return _ROOM_POLL_SECONDS
                grants.append(Grant(0, _ROOM_POLL_SECONDS, circuit_open=False))
                continue
            grant = self._acquire(account, rank, line[:room])
            if grant.messages:
                head, line[: grant.messages] = line[: grant.messages], []
                if self._claim(head, account) and self._batch.is_one_notification:
                    self._defer(line)
                if not line or grant.messages == room:
                    return 0
            grants.append(grant)
        wait = min(grant.wait for grant in grants)
        if all(grant.circuit_open for grant in grants):
            self.met_open_circuit = True
            if rank in (Rank.CRITICAL, Rank.SINGLE):
                _note_outage(line, route)
            self._defer(line, wait)
            return 0
        return wait

    def _acquire(self, account: LiveAccount, rank: Rank, attempts: list[Attempt]) -> Grant:
        return rate_limits.acquire(account, rank, len(attempts), self._costs(attempts))

    def _costs(self, attempts: list[Attempt]) -> list[int]:
        """Return each attempt's cost in tokens, or [] on a channel where each message costs 1."""
        count = self._spec.count_segments
        return [count(attempt.content) for attempt in attempts] if count else []

    def _claim(self, attempts: list[Attempt], account: LiveAccount | None) -> bool:
        """Claim attempts and start their calls.

        Return True if a pause or a change held them all.
        """
        claimed = claim(self._batch, attempts, account)
        all_held = len(claimed.held) == len(attempts)
        self.progressed |= not all_held
        if account:
            if claimed.to_send:
                recorder.get().expect(self._batch, len(claimed.to_send))
                sender.get().submit(account, claimed.to_send)
            if unsent := claimed.held + claimed.ended:
                rate_limits.refund(account, sum(self._costs(unsent)) or len(unsent))
        self._batch.drop(claimed.ended)
        self._defer(claimed.held)
        return all_held

    def _defer(self, line: list[Attempt], unavailable_for: float = 0) -> None:
        """Defer these attempts. In an outage, older work waits longer than new."""
        now = timezone.now()
        for attempt in line:
            wait = 0.0
            if unavailable_for:
                age = (now - attempt.target.notification.send_at).total_seconds()
                wait = min(max(age / 20, 0.5), _LONGEST_SETBACK_SECONDS)
            attempt.target.defer(now + timedelta(seconds=wait))
        self._batch.drop(line)
        line.clear()


@cache
def _rank(priority: Priority, in_fanout: bool) -> Rank:
    if priority == Priority.BULK:
        return Rank.CAMPAIGN
    if in_fanout:
        return Rank.REMINDER
    return Rank.CRITICAL if priority == Priority.CRITICAL else Rank.SINGLE


def _note_outage(attempts: Sequence[Attempt], route: Route) -> None:
    """Record why these deliveries wait, once each.

    With no call made, history could only say "expired".
    """
    SQL.run(
        "note_outage",
        keys=orjson.dumps([tuple(attempt.key) for attempt in attempts]).decode(),
        detail=" and ".join(map(_why_unavailable, route)),
    )


def _why_unavailable(account: LiveAccount) -> str:
    if account.disabled:
        return f"{account.name} was disabled"
    if account.fault:
        return f"{account.name} was refusing our account"
    return f"{account.name} was failing, overloaded or out of reach"
