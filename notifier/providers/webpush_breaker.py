"""A circuit breaker for one push service, in one process.

The account's own breaker would stop every browser for the trouble of one push service.
"""

from time import monotonic

# People are counted and not calls, since a 429 may concern one device, and one person's devices
# must not be able to stop everyone's.
PEOPLE_TO_OPEN = 5
OPEN_SECONDS = 5.0
LONGEST_OPEN_SECONDS = 60.0


class Breaker:
    def __init__(self) -> None:
        # The recipients whose calls have failed since the service last answered.
        self._failed: set[int] = set()
        self._opened_at: float | None = None
        self._next_call_at = 0.0

    def admit(self) -> bool:
        """Return whether to make a call. While it is open, one goes now and then as a probe."""
        if self._opened_at is None:
            return True
        if (now := monotonic()) < self._next_call_at:
            return False
        self._next_call_at = now + OPEN_SECONDS
        return True

    def backoff(self) -> float:
        """Return how long a message that was not admitted should wait.

        It is as long again as the trouble has lasted, which doubles each message's waits.
        """
        now = monotonic()
        return max(self._next_call_at - now, now - (self._opened_at or now), OPEN_SECONDS)

    def note_answer(self) -> None:
        self._failed.clear()
        self._opened_at, self._next_call_at = None, 0.0

    def note_failure(self, recipient: int, retry_after: float | None) -> None:
        now = monotonic()
        if self._opened_at is None:
            self._failed.add(recipient)
            if len(self._failed) < PEOPLE_TO_OPEN:
                return
            self._opened_at = now
        pause = min(max(retry_after or 0, OPEN_SECONDS), LONGEST_OPEN_SECONDS)
        self._next_call_at = max(self._next_call_at, now + pause)
