"""Makes the provider calls of this process, on an event loop that outlives its tasks."""

import asyncio
import gc
import logging
import threading
import time
from collections import Counter, deque
from functools import cache

import uvloop

from notifier.accounts import LiveAccount
from notifier.providers.base import TOO_LATE, BaseProvider, Message, Outcome, Result
from notifier.sending import recorder
from notifier.sending.work import Attempt

logger = logging.getLogger(__name__)

_STARTS_PER_TURN = 50


class Courier:
    def __init__(self) -> None:
        self._loop = uvloop.new_event_loop()
        self._recorder = recorder.get()
        # Each counter is written by one thread only, so neither needs a lock.
        self._submitted: Counter[str] = Counter()
        self._answered: Counter[str] = Counter()
        self._waiting: deque[tuple[LiveAccount, Attempt]] = deque()
        self._carriers: set[asyncio.Task[None]] = set()
        # Messages hold no cycles, and the default has the collector walk them again and again.
        gc.set_threshold(100_000)
        threading.Thread(target=self._loop.run_forever, name="courier", daemon=True).start()

    def under_way(self, account: LiveAccount) -> int:
        return self._submitted[account.name] - self._answered[account.name]

    def is_behind(self) -> bool:
        """Whether some claimed calls have yet to start."""
        return bool(self._waiting)

    def submit(self, account: LiveAccount, attempts: list[Attempt]) -> None:
        self._submitted[account.name] += len(attempts)
        self._waiting.extend([(account, attempt) for attempt in attempts])
        self._loop.call_soon_threadsafe(self._add_carriers)

    def _add_carriers(self) -> None:
        """Starts a few call tasks at a time, so that those that finish can take waiting calls."""
        for _ in range(min(len(self._waiting), _STARTS_PER_TURN)):
            carrier = self._loop.create_task(self._carry())
            self._carriers.add(carrier)
            carrier.add_done_callback(self._carriers.discard)
        if len(self._waiting) > _STARTS_PER_TURN:
            self._loop.call_soon(self._add_carriers)

    async def _carry(self) -> None:
        while self._waiting:
            account, attempt = self._waiting.popleft()
            attempt.account = account
            provider, message = account.settings.provider, _message(attempt)
            # A process that was frozen wakes up here, perhaps long after its work went to another.
            too_late = time.monotonic() >= attempt.target.batch.held_until or message.has_expired
            try:
                outcome = TOO_LATE if too_late else await provider.send(message)
            except Exception as error:
                outcome = _adapter_failure(provider, error)
            self._answered[account.name] += 1
            self._recorder.record(attempt, outcome)


def _message(attempt: Attempt) -> Message:
    return Message(
        attempt.key,
        attempt.number,
        attempt.address,
        attempt.content,
        attempt.priority,
        attempt.target.notification.expires_at.timestamp(),
        attempt.unsubscribe_url,
    )


def _adapter_failure(provider: BaseProvider, error: Exception) -> Outcome:
    # Only its class is logged: the text may quote an address.
    logger.error("%s raised %s", type(provider).__module__, type(error).__name__)
    return Outcome(Result.UNKNOWN, f"The adapter failed: {error!r}")


@cache
def get() -> Courier:
    """This process's courier. It starts on first use, which is after the worker has forked."""
    return Courier()
