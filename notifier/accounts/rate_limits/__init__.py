"""Rate-limits each provider account with a token bucket and a circuit breaker, shared in Redis.

The bucket paces the taking of tokens, but a provider counts calls, which start after a delay that
varies with the machine's load. So where a provider counts by the second, a sliding window also
holds each grant, from when it is made until a second after its calls have started.
"""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from enum import IntEnum
from functools import cache
from importlib.resources import files
from math import ceil
from secrets import token_hex
from typing import NamedTuple, cast

from redis import RedisError
from redis.commands.core import Script

from notifier import accounts, channels
from notifier.accounts import LiveAccount
from notifier.accounts.rate_limits import standby
from notifier.providers.base import Outcome, Result
from notifier.runtime import redis_client

FAILURES_TO_OPEN = 5
OPEN_SECONDS = 5
MISCONFIGURED_SECONDS = 15
# So many destinations declined with no acceptance between, and the fault is the account's.
DECLINES_TO_STOP = 3
DEFAULT_PAUSE_SECONDS = 1.0
RECENT_MINUTES = 5
# A provider counts calls as they arrive, and some take a little longer on the way than others.
WINDOW_SECONDS = 1.05
# A worker that dies before it starts its calls keeps their room in the window for this long.
RESERVATION_SECONDS = 5

_ANSWERS = {
    Result.ACCEPTED,
    Result.REJECTED,
    Result.DEAD_ADDRESS,
    Result.OPTED_OUT,
    Result.UNSUBSCRIBED,
    Result.NOT_ON_CHANNEL,
    Result.BAD_TEMPLATE,
}


class Rank(IntEnum):
    """Which messages get an account's tokens first.

    A lower rank must leave some for those above.
    """

    CRITICAL = 0
    SINGLE = 1
    REMINDER = 2
    CAMPAIGN = 3


class BucketSize(NamedTuple):
    depth: float
    refill: float
    floors: tuple[float, ...]


class Grant(NamedTuple):
    messages: int
    wait: float
    # The account takes nothing for now, as opposed to being at its limit.
    circuit_open: bool
    # Its entry in the account's window, if it has one. It must be given to `settle`.
    reservation: str = ""


class RecentResults(NamedTuple):
    """What an account's latest results say about the account itself."""

    # It has declined several destinations, and accepted nothing since.
    declines_everyone: bool = False
    # When it last accepted a message, in seconds since 1970.
    accepted_at: float = 0


class Health(NamedTuple):
    breaker_open: bool
    throttled: bool
    # Tokens taken a second, over the last ten.
    usage: float
    outcomes: dict[str, int]
    # Those that ended in the last RECENT_MINUTES, and those of them that were the account's fault.
    calls: int
    failed: int

    @property
    def failed_share(self) -> float:
        return self.failed / self.calls if self.calls else 0


@cache
def bucket_size(rate: float, reserve: float) -> BucketSize:
    """Size a bucket so that a full one, plus a second's refill, keeps to the provider's limit."""
    depth = max(rate * 0.08, min(3.0, rate * 0.15), 1.1)
    refill = max(rate - depth, rate * 0.8)
    shares = (0, reserve, reserve + (1 - reserve) / 4, reserve + (1 - reserve) / 2)
    # The last rank needs room for a token and a half, or refill would spill while it sleeps.
    highest = max(min(shares[-1] * depth, depth - 1.5), 0.05)
    return BucketSize(depth, refill, tuple(highest * share / shares[-1] for share in shares))


def largest_grant(account: LiveAccount) -> int:
    """Return the most messages that `acquire` could grant at once."""
    return ceil(bucket_size(account.rate, account.settings.reserve).depth)


def acquire(account: LiveAccount, rank: Rank, wanted: int, costs: Sequence[int] = ()) -> Grant:
    """Take tokens for as many messages as the account allows now. Without `costs`, each costs 1."""
    if account.disabled:
        return Grant(0, 1.0, circuit_open=True)
    rate = account.rate * (1 - standby.SHARE) if account.on_standby else account.rate
    depth, refill, floors = bucket_size(rate, account.settings.reserve)
    keys = [f"ratelimit:{account.name}", f"usage:{account.name}:", _window_key(account)]
    takes_bursts = channels.spec_for(account.settings.provider.channel).takes_bursts
    # The smallest accounts need room for their refill in whole messages, above the highest floor.
    ceiling = max(rate, ceil(refill) + 0.1)
    window = (ceiling, "" if takes_bursts else token_hex(8), RESERVATION_SECONDS)
    try:
        granted, wait, circuit_open, reservation = _script("acquire")(
            keys, [depth, refill, floors[rank], *window, wanted, *costs]
        )
    except RedisError:
        if rank != Rank.CRITICAL:
            return Grant(0, 1.0, circuit_open=True)
        depth, refill, _ = bucket_size(account.rate * standby.SHARE, 0)
        return Grant(*standby.acquire(account, depth, refill, costs or [1] * wanted))
    return Grant(granted, wait / 1000, bool(circuit_open), reservation)


def settle(account: LiveAccount, reservation: str, used: int) -> None:
    """Note that a grant's calls have started, and how many of its tokens they used."""
    with suppress(RedisError):
        _script("settle")([_window_key(account)], [reservation, used, WINDOW_SECONDS])


def _window_key(account: LiveAccount) -> str:
    return f"window:{account.name}"


def start_buckets() -> None:
    """Start filling any missing bucket.

    Otherwise an idle account's first message would go to the next account.
    """
    with suppress(RedisError):
        redis = redis_client.client()
        now, microseconds = redis.time()
        pipeline = redis.pipeline(transaction=False)
        for account in accounts.configured():
            pipeline.hsetnx(f"ratelimit:{account.name}", "at", str(now + microseconds / 1e6))
        pipeline.execute()


def refund(account: LiveAccount, units: int) -> None:
    with suppress(RedisError):
        redis_client.client().hincrbyfloat(f"ratelimit:{account.name}", "tokens", units)


def report(account: LiveAccount, outcomes: Sequence[Outcome], declined: Iterable[str] = ()) -> None:
    """Update the account's circuit breaker and counters from its latest calls.

    `declined` has the destinations that it has declined since its last success.
    """
    results = Counter(outcome.result for outcome in outcomes)
    telling = [o for o in outcomes if o.result not in _ANSWERS and not (o.local or o.partial)]
    failed = sum(o.result in (Result.RETRY, Result.UNKNOWN) for o in telling)
    pauses = [
        DEFAULT_PAUSE_SECONDS if o.retry_after is None else o.retry_after
        for o in telling
        if o.result == Result.THROTTLED
    ]
    answered, pause = sum(results[result] for result in _ANSWERS), max(pauses, default=-1)
    stop = MISCONFIGURED_SECONDS if results[Result.MISCONFIGURED] else -1
    arguments = [answered, failed, pause, stop, FAILURES_TO_OPEN, OPEN_SECONDS]
    arguments += [results[Result.ACCEPTED], DECLINES_TO_STOP, MISCONFIGURED_SECONDS]
    try:
        keys = [f"ratelimit:{account.name}", _declined_key(account)]
        _script("report")(keys, [*arguments, *declined])
        _count(account, results, sum(map(_is_failure, outcomes)))
    except RedisError:
        standby.report(
            account,
            answered=answered,
            failed=failed,
            pause=max(pause, stop),
            threshold=FAILURES_TO_OPEN,
            rest=OPEN_SECONDS,
        )


def _is_failure(outcome: Outcome) -> bool:
    if outcome.result in _ANSWERS or outcome.result is Result.THROTTLED:
        return False
    # A call that hangs until it is cut off is `local`, but no sign of health.
    return outcome.result is Result.UNKNOWN or not outcome.local


def _count(account: LiveAccount, results: Counter[Result], failed: int) -> None:
    pipeline = redis_client.client().pipeline(transaction=False)
    for result, count in results.items():
        pipeline.hincrby(f"outcomes:{account.name}", result, count)
    this_minute = _recent_keys(account)[0]
    pipeline.hincrby(this_minute, "calls", results.total())
    pipeline.hincrby(this_minute, "failed", failed)
    pipeline.expire(this_minute, 60 * RECENT_MINUTES)
    pipeline.execute()


def _recent_keys(account: LiveAccount) -> list[str]:
    minute = int(time.time()) // 60
    return [f"calls:{account.name}:{minute - ago}" for ago in range(RECENT_MINUTES)]


def recent_results(account: LiveAccount) -> RecentResults:
    try:
        redis = redis_client.client()
        accepted_at = cast(str, redis.hget(f"ratelimit:{account.name}", "accepted_at") or "0")
        declined = redis.zcount(_declined_key(account), accepted_at, "+inf")
    except RedisError:
        return RecentResults()
    return RecentResults(declined >= DECLINES_TO_STOP, float(accepted_at))


def _declined_key(account: LiveAccount) -> str:
    return f"ratelimit:{account.name}:declined"


def health(account: LiveAccount) -> Health:
    redis = redis_client.client()
    now, _ = redis.time()
    pipeline = redis.pipeline()
    pipeline.hmget(f"ratelimit:{account.name}", ["open_until", "paused_until"])
    pipeline.mget(f"usage:{account.name}:{second}" for second in range(now - 10, now))
    pipeline.hgetall(f"outcomes:{account.name}")
    for key in _recent_keys(account):
        pipeline.hgetall(key)
    (open_until, paused_until), seconds, outcomes, *minutes = pipeline.execute()
    return Health(
        breaker_open=open_until is not None,
        throttled=float(paused_until or 0) > now,
        usage=sum(int(units or 0) for units in seconds) / 10,
        outcomes={result: int(count) for result, count in outcomes.items()},
        calls=sum(int(minute.get("calls", 0)) for minute in minutes),
        failed=sum(int(minute.get("failed", 0)) for minute in minutes),
    )


@cache
def _script(name: str) -> Script:
    source = (files(__name__) / f"{name}.lua").read_text(encoding="utf-8")
    return redis_client.client().register_script(source)
