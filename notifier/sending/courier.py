"""Makes the provider calls of this process, on an event loop that outlives its tasks."""

import asyncio
import logging
import threading
import time
from collections import Counter
from functools import cache

import uvloop

from notifier.accounts import LiveAccount
from notifier.codes import Priority
from notifier.providers.base import BaseProvider, Message, Outcome, Result
from notifier.sending import recorder
from notifier.sending.work import Attempt

logger = logging.getLogger(__name__)

_NOT_STARTED = Outcome(
    Result.THROTTLED, "The call could not start in time", retry_after=0, local=True
)
_PRIORITIES = {priority.value: priority for priority in Priority}


class Courier:
    def __init__(self) -> None:
        self._loop = uvloop.new_event_loop()
        self._recorder = recorder.get()
        # Each counter is written by one thread only, so neither needs a lock.
        self._submitted: Counter[str] = Counter()
        self._answered: Counter[str] = Counter()
        self._tasks: set[asyncio.Task[None]] = set()
        threading.Thread(target=self._loop.run_forever, name="courier", daemon=True).start()

    def under_way(self, account: LiveAccount) -> int:
        return self._submitted[account.name] - self._answered[account.name]

    def submit(self, account: LiveAccount, attempts: list[Attempt]) -> None:
        self._submitted[account.name] += len(attempts)
        self._loop.call_soon_threadsafe(self._start, account, attempts)

    def _start(self, account: LiveAccount, attempts: list[Attempt]) -> None:
        for attempt in attempts:
            attempt.account = account
            task = self._loop.create_task(self._carry(account, attempt))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def _carry(self, account: LiveAccount, attempt: Attempt) -> None:
        outcome = await _call(account.settings.provider, attempt)
        self._answered[account.name] += 1
        self._recorder.record(attempt, outcome)


async def _call(provider: BaseProvider, attempt: Attempt) -> Outcome:
    notification = attempt.target.notification
    expires_at = notification.expires_at.timestamp()
    # A process that was frozen wakes up here, perhaps long after its work went to another.
    if not attempt.target.batch.is_held() or time.time() >= expires_at:
        return _NOT_STARTED
    message = Message(
        attempt.key,
        attempt.number,
        attempt.address,
        attempt.content,
        _PRIORITIES[notification.type.priority],
        expires_at,
        attempt.unsubscribe_url,
    )
    try:
        return await provider.send(message)
    except Exception as error:
        # Only its class is logged: the text may quote an address.
        logger.error("%s raised %s", type(provider).__module__, type(error).__name__)
        return Outcome(Result.UNKNOWN, f"The adapter failed: {error!r}")


@cache
def get() -> Courier:
    """Started on first use, which is after the worker has forked."""
    return Courier()
