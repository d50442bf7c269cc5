"""Renders attempts as their accounts get room, claims them, and starts their calls."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache
from itertools import takewhile

import orjson
from django.utils import timezone

from notifier import channels
from notifier.accounts import LiveAccount, outages, rate_limits
from notifier.accounts.rate_limits import Grant, Rank
from notifier.codes import Priority, Reason
from notifier.notifications import attachments
from notifier.sending import recorder, sender
from notifier.sending.claim import claim
from notifier.sending.prepare import Preparation
from notifier.sending.work import Attempt, Batch, Route
from notifier.sql import Statements

_ROOM_POLL_SECONDS = 0.005
_LONGEST_SETBACK_SECONDS = 30
# Messages that are ready wait no longer than this for others to be rendered.
_RENDER_SECONDS = 0.05
# Of attachments, in one process. Encoding takes about three times as much again.
MAX_FILE_BYTES = 2 * attachments.MAX_BYTES
_WAIT_FOR_FILES = timedelta(seconds=0.25)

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


@dataclass
class _Line:
    """The attempts that have the same rank, and the same accounts to try."""

    rank: Rank
    route: Route
    rendered: list[Attempt] = field(default_factory=list)
    waiting: deque[Attempt] = field(default_factory=deque)

    def __len__(self) -> int:
        return len(self.rendered) + len(self.waiting)

    def take(self, count: int) -> list[Attempt]:
        head, self.rendered = self.rendered[:count], self.rendered[count:]
        return head

    def take_all(self) -> list[Attempt]:
        rest, self.waiting = self.waiting, deque()
        return [*self.take(len(self.rendered)), *rest]


class Dispatch:
    """Sends what it can before a deadline, and defers the other targets."""

    def __init__(self, batch: Batch, preparation: Preparation, deadline: float) -> None:
        self._batch = batch
        self._preparation = preparation
        self._spec = channels.spec_for(batch.channel)
        self._deadline = deadline
        self._room_for_files = MAX_FILE_BYTES - sender.get().file_bytes()
        self.progressed = False
        self.met_open_circuit = False

    def run(self, attempts: Sequence[Attempt], is_sample: bool = False) -> None:
        """Send these attempts. In a sample, nobody is skipped ahead of someone who has to wait."""
        lines: dict[tuple[Rank, Route], _Line] = {}
        for attempt in attempts:
            if not attempt.skip_reason:
                key = _rank(attempt.priority, attempt.target.fanout > 0), attempt.route
                if key not in lines:
                    lines[key] = _Line(*key)
                lines[key].waiting.append(attempt)
        if is_sample:
            self._send(list(lines.values()))
            # Or the sample would fill up with those who cannot be reached, as they need no token.
            ahead = list(takewhile(lambda a: a.target not in self._batch.deferred, attempts))
            self._claim([a for a in ahead if a.skip_reason], None)
            self._defer([a for a in attempts[len(ahead) :] if a.skip_reason])
        else:
            self._claim([a for a in attempts if a.skip_reason], None)
            self._send(list(lines.values()))

    def _send(self, lines: list[_Line]) -> None:
        while lines:
            wait = min(self._advance(line) for line in lines)
            lines = [line for line in lines if line]
            if not lines or time.monotonic() + wait > self._deadline:
                break
            time.sleep(wait)
        if lines:
            # Giving the rows back any sooner would only have them taken again at once.
            time.sleep(max(0.0, self._deadline - time.monotonic()))
        for line in lines:
            self._defer(line.take_all())

    def _advance(self, line: _Line) -> float:
        """Send as many attempts as the accounts allow now, and return the wait for more."""
        if self._spec.is_stored:
            self._start(line, self._render(line, len(line)), None)
            return 0
        grants = []
        for account in line.route:
            limit = self._batch.call_limit(account.settings.provider.concurrency)
            room = limit - sender.get().under_way(account)
            if room < max(1, min(len(line), limit // 4)):
                if not self._batch.passes_full_accounts:
                    return _ROOM_POLL_SECONDS
                grants.append(Grant(0, _ROOM_POLL_SECONDS, circuit_open=False))
                continue
            if not (ready := self._render(line, min(room, rate_limits.largest_grant(account)))):
                return 0
            grant = self._acquire(account, line.rank, line.rendered[:ready])
            self._start(line, grant.messages, account, grant.reservation)
            if not line or grant.messages == ready:
                return 0
            grants.append(grant)
        wait = min(grant.wait for grant in grants)
        if all(grant.circuit_open for grant in grants):
            self.met_open_circuit = True
            stranded = line.take_all()
            if line.rank in (Rank.CRITICAL, Rank.SINGLE):
                _note_outage(stranded, line.route)
            self._defer(stranded, wait, _why_closed(line.route))
            return 0
        return wait

    def _render(self, line: _Line, wanted: int) -> int:
        """Render up to so many at the head of a line, and return how many of them are ready."""
        until, failed = time.monotonic() + _RENDER_SECONDS, []
        while line.waiting and len(line.rendered) < wanted and time.monotonic() < until:
            attempt = line.waiting.popleft()
            if self._batch.channel == attachments.CHANNEL and not self._has_room_for_files(attempt):
                self._batch.defer(attempt.target, timezone.now() + _WAIT_FOR_FILES)
            elif (attempt := self._preparation.render(attempt)).detail:
                failed.append(attempt)
            else:
                line.rendered.append(attempt)
        self._claim(failed, None)
        return min(wanted, len(line.rendered))

    def _has_room_for_files(self, attempt: Attempt) -> bool:
        size = attempt.target.notification.attachment_bytes
        if size > max(0, self._room_for_files):
            return False
        self._room_for_files -= size
        return True

    def _start(
        self, line: _Line, count: int, account: LiveAccount | None, reservation: str = ""
    ) -> None:
        if self._claim(line.take(count), account, reservation) and self._batch.is_one_notification:
            self._defer(line.take_all())

    def _acquire(self, account: LiveAccount, rank: Rank, attempts: list[Attempt]) -> Grant:
        return rate_limits.acquire(account, rank, len(attempts), self._costs(attempts))

    def _costs(self, attempts: list[Attempt]) -> list[int]:
        """Return each attempt's cost in tokens, or [] on a channel where each message costs 1."""
        count = self._spec.count_segments
        return [count(attempt.content) for attempt in attempts] if count else []

    def _tokens(self, attempts: list[Attempt]) -> int:
        return sum(self._costs(attempts)) or len(attempts)

    def _claim(
        self, attempts: list[Attempt], account: LiveAccount | None, reservation: str = ""
    ) -> bool:
        """Claim attempts and start their calls.

        Return True if a pause or a change held them all.
        """
        if not attempts:
            return False
        claimed = claim(self._batch, attempts, account)
        all_held = len(claimed.held) == len(attempts)
        self.progressed |= not all_held
        if account:
            if calls := [attempt._replace(account=account) for attempt in claimed.to_send]:
                self._batch.calls.update(calls)
                sender.get().submit(account, calls)
            if reservation:
                sender.get().wait_for_starts()
                rate_limits.settle(account, reservation, self._tokens(calls))
            if unsent := claimed.held + claimed.ended:
                rate_limits.refund(account, self._tokens(unsent))
        self._defer(claimed.held)
        return all_held

    def _defer(
        self, attempts: list[Attempt], unavailable_for: float = 0, reason: Reason = Reason.NONE
    ) -> None:
        """Defer these attempts. In an outage, older work waits longer than new."""
        now = timezone.now()
        for attempt in attempts:
            wait = 0.0
            if unavailable_for:
                age = (now - attempt.target.notification.send_at).total_seconds()
                wait = min(max(age / 20, 0.5), _LONGEST_SETBACK_SECONDS)
            self._batch.defer(attempt.target, now + timedelta(seconds=wait), reason)


@cache
def _rank(priority: Priority, in_fanout: bool) -> Rank:
    if priority == Priority.BULK:
        return Rank.CAMPAIGN
    if in_fanout:
        return Rank.REMINDER
    return Rank.CRITICAL if priority == Priority.CRITICAL else Rank.SINGLE


def _why_closed(route: Route) -> Reason:
    """Tell an outage, which calls for the fallback, from a provider's request to slow down."""
    return Reason.PROVIDER_DOWN if all(map(outages.is_down, route)) else Reason.THROTTLED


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
