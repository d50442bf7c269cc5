"""Draws allowance for prepared attempts, claims them, and hands them to the courier."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import cache

from django.utils import timezone

from notifier import allowance
from notifier.accounts import LiveAccount
from notifier.allowance import Grant, Rank
from notifier.codes import Channel, Priority
from notifier.segments import count_segments
from notifier.sending import courier, recorder
from notifier.sending.claim import claim
from notifier.sending.work import Attempt, Batch, Route, Target

_ROOM_POLL_SECONDS = 0.005
_LONGEST_SETBACK_SECONDS = 30


@contextmanager
def holding(batch: Batch) -> Iterator[None]:
    """Keeps the lease alive until the batch's last outcome is recorded.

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
    """Sends what it can before a deadline, and puts the other targets off."""

    def __init__(self, batch: Batch, deadline: float) -> None:
        self._batch = batch
        self._deadline = deadline
        self.progressed = False
        self.met_shut_account = False

    def run(self, targets: Sequence[Target], attempts: Sequence[Attempt]) -> None:
        lines: defaultdict[tuple[Rank, Route], list[Attempt]] = defaultdict(list)
        verdicts = []
        for attempt in attempts:
            if attempt.verdict:
                verdicts.append(attempt)
            else:
                lines[_rank(attempt.priority, attempt.target.fanout > 0), attempt.route].append(
                    attempt
                )
        if not self._batch.in_chunk:
            for attempt in attempts:
                attempt.target.open += 1
            recorder.get().let_go(targets)
        if verdicts:
            self._claim(verdicts, None)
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
            self._put_off(line)

    def _advance(self, line: list[Attempt], rank: Rank, route: Route) -> float:
        """Sends the head of a line, and returns how long to wait before the next try."""
        # On a starved machine, allowance drawn for later would all be spent in the same instant.
        if self._batch.channel != Channel.PUSH and courier.get().is_behind():
            return _ROOM_POLL_SECONDS
        grants = []
        for account in route:
            # Fan-outs leave room for the single notifications that this process takes next.
            concurrency = account.settings.provider.concurrency
            limit = concurrency - concurrency // 4 if self._batch.in_chunk else concurrency
            room = limit - courier.get().under_way(account)
            if room < max(1, min(len(line), limit // 4)):
                # A fan-out at full speed is always short of room; for others it means a hang.
                if self._batch.in_chunk:
                    return _ROOM_POLL_SECONDS
                grants.append(Grant(0, _ROOM_POLL_SECONDS, shut=False))
                continue
            grant = self._draw(account, rank, line[:room])
            if grant.messages:
                head, line[: grant.messages] = line[: grant.messages], []
                if self._claim(head, account) and self._batch.in_chunk:
                    # The whole chunk has been paused or changed.
                    self._put_off(line)
                if not line or grant.messages == room:
                    return 0
            grants.append(grant)
        wait = min(grant.wait for grant in grants)
        if all(grant.shut for grant in grants):
            self.met_shut_account = True
            self._put_off(line, wait)
            return 0
        return wait

    def _draw(self, account: LiveAccount, rank: Rank, attempts: list[Attempt]) -> Grant:
        costs = list(map(_segments, attempts)) if self._batch.channel == Channel.SMS else ()
        return allowance.draw(account, rank, len(attempts), costs)

    def _claim(self, attempts: list[Attempt], account: LiveAccount | None) -> bool:
        """True if every one of them was held."""
        claimed = claim(self._batch, attempts, account)
        all_held = len(claimed.held) == len(attempts)
        self.progressed |= not all_held
        if account:
            if claimed.to_send:
                recorder.get().expect(self._batch, len(claimed.to_send))
                courier.get().submit(account, claimed.to_send)
            if unsent := claimed.held + claimed.ended:
                sms = self._batch.channel == Channel.SMS
                allowance.refund(account, sum(map(_segments, unsent)) if sms else len(unsent))
        self._let_go(claimed.ended)
        self._put_off(claimed.held)
        return all_held

    def _put_off(self, line: list[Attempt], shut_for: float = 0) -> None:
        """Empties a line. During an outage, old work is looked at less often than new."""
        now = timezone.now()
        for attempt in line:
            wait = 0.0
            if shut_for:
                age = (now - attempt.target.notification.send_at).total_seconds()
                wait = min(max(age / 20, 0.5), _LONGEST_SETBACK_SECONDS)
            attempt.target.put_off(now + timedelta(seconds=wait))
        self._let_go(line)
        line.clear()

    def _let_go(self, attempts: list[Attempt]) -> None:
        if attempts and not self._batch.in_chunk:
            recorder.get().let_go([attempt.target for attempt in attempts])


@cache
def _rank(priority: Priority, in_fanout: bool) -> Rank:
    if priority == Priority.BULK:
        return Rank.CAMPAIGN
    if in_fanout:
        return Rank.REMINDER
    return Rank.CRITICAL if priority == Priority.CRITICAL else Rank.SINGLE


def _segments(attempt: Attempt) -> int:
    return count_segments(attempt.content.body)
