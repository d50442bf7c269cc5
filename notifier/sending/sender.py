"""Makes the provider calls of this process, on an event loop that outlives its tasks."""

import asyncio
import gc
import logging
import threading
import time
from collections import defaultdict, deque
from datetime import datetime
from functools import cache
from math import inf
from typing import cast

import uvloop

from notifier.accounts import LiveAccount
from notifier.providers.base import TOO_LATE, BaseProvider, Message, Outcome, Result
from notifier.sending import call_spans, recorder, watchdog
from notifier.sending.work import Attempt

logger = logging.getLogger(__name__)

_STARTS_PER_TURN = 50
_LONGEST_RETRY_AFTER = 86_400
_NEVER_FINISHED = Outcome(Result.UNKNOWN, "The adapter never finished its call", local=True)


class Sender:
    def __init__(self) -> None:
        self._loop = uvloop.new_event_loop()
        self._recorder = recorder.get()
        # By the account's name. Adding to a set and taking from it need no lock.
        self._under_way: defaultdict[str, set[Attempt]] = defaultdict(set)
        self._with_files: set[Attempt] = set()
        self._waiting: deque[tuple[LiveAccount, Attempt]] = deque()
        # Each task, with the attempt whose call it is making.
        self._tasks: dict[asyncio.Task[None], Attempt | None] = {}
        self._calls_seen: dict[Attempt, int] = {}
        # Messages hold no cycles, and the default has the collector walk them again and again.
        gc.set_threshold(100_000)
        self._loop.call_soon(self._check_calls)
        threading.Thread(target=self._loop.run_forever, name="sender", daemon=True).start()

    def under_way(self, account: LiveAccount) -> int:
        return len(self._under_way[account.name])

    def file_bytes(self) -> int:
        """Return the size of the attachments that calls are holding."""
        return sum(a.target.notification.attachment_bytes for a in self._with_files.copy())

    def submit(self, account: LiveAccount, attempts: list[Attempt]) -> None:
        self._under_way[account.name].update(attempts)
        self._with_files.update([attempt for attempt in attempts if attempt.attachments])
        self._waiting.extend([(account, attempt) for attempt in attempts])
        self._loop.call_soon_threadsafe(self._add_tasks)

    def wait_for_starts(self) -> None:
        """Block until every submitted call has started. It does not wait for their answers."""
        asyncio.run_coroutine_threadsafe(self._all_started(), self._loop).result()

    async def _all_started(self) -> None:
        while self._waiting:
            await asyncio.sleep(0)

    def _add_tasks(self) -> None:
        """Start a few call tasks at a time, so that those that finish can take waiting calls."""
        for _ in range(min(len(self._waiting), _STARTS_PER_TURN)):
            task = self._loop.create_task(self._make_calls())
            self._tasks[task] = None
            task.add_done_callback(self._tasks.pop)
        if len(self._waiting) > _STARTS_PER_TURN:
            self._loop.call_soon(self._add_tasks)

    async def _make_calls(self) -> None:
        task = cast(asyncio.Task[None], asyncio.current_task())
        while self._waiting:
            account, attempt = self._waiting.popleft()
            self._tasks[task] = attempt
            provider, message = account.settings.provider, _message(attempt)
            # A process that was frozen wakes up here, perhaps long after its work went to another.
            too_late = time.monotonic() >= attempt.target.batch.held_until or message.has_expired
            started_ns = time.time_ns()
            try:
                outcome = TOO_LATE if too_late else _checked(await provider.send(message))
            except (asyncio.CancelledError, watchdog.Stuck):
                task.uncancel()
                logger.error("%s never finished a call", type(provider).__module__)
                outcome = _NEVER_FINISHED
            except (Exception, SystemExit) as error:
                outcome = _adapter_failure(provider, error)
            self._under_way[account.name].discard(attempt)
            self._with_files.discard(attempt)
            call_spans.record(attempt, account.name, outcome, started_ns)
            self._recorder.record(attempt, outcome)

    def _check_calls(self) -> None:
        """Cancel overdue calls, once a second. That costs less than a timeout on each call."""
        self._loop.call_later(watchdog.LOOK_SECONDS, self._check_calls)
        # If an adapter blocks the loop, the watchdog sees that this has stopped changing.
        watchdog.own_watch(may_wait=False).step = object()
        seen, self._calls_seen = self._calls_seen, {}
        for task, attempt in self._tasks.items():
            if attempt and attempt.account:
                looks = self._calls_seen[attempt] = seen.get(attempt, 0) + 1
                if looks > attempt.account.settings.provider.longest_call_seconds:
                    task.cancel()


def _message(attempt: Attempt) -> Message:
    return Message(
        attempt.key,
        attempt.number,
        attempt.address,
        attempt.content,
        attempt.priority,
        attempt.target.notification.expires_at.timestamp(),
        attempt.unsubscribe_url,
        attempt.attachments,
        attempt.contact.keys or b"",
    )


def _checked(outcome: Outcome) -> Outcome:
    """Normalize an adapter's outcome, whose fields may be of any type that the provider sent."""
    result, detail, message_id, retry_after, _, since = outcome[:6]
    if result is Result.ACCEPTED and type(detail) is str and type(message_id) is str:
        return outcome
    is_wait = isinstance(retry_after, int | float) and 0 <= retry_after < inf
    return outcome._replace(
        result=Result(result),
        detail=str(detail),
        message_id=None if message_id is None else str(message_id),
        retry_after=min(retry_after or 0, _LONGEST_RETRY_AFTER) if is_wait else None,
        since=since if isinstance(since, datetime) else None,
    )


def _adapter_failure(provider: BaseProvider, error: BaseException) -> Outcome:
    # Only its class is logged: the text may quote an address.
    logger.error("%s raised %s", type(provider).__module__, type(error).__name__)
    return Outcome(Result.UNKNOWN, f"The adapter failed: {error!r}")


@cache
def get() -> Sender:
    """Return this process's sender.

    It starts on first use, which is after the worker has forked.
    """
    return Sender()
