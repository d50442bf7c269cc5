"""The bucket and the breaker, on Redis's own clock."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from notifier import accounts
from notifier.accounts import rate_limits
from notifier.accounts.rate_limits import Rank
from notifier.providers.base import Outcome, Result
from notifier.runtime import redis_client

BUCKET = "ratelimit:sms-main"


@pytest.fixture
def account(sandbox):
    return accounts.named("sms-main")


def let_pass(seconds):
    """Ages the bucket, in place of waiting."""
    redis = redis_client.client()
    for field in ("at", "paused_until", "open_until", "slowed_until"):
        if redis.hexists(BUCKET, field):
            redis.hincrbyfloat(BUCKET, field, -seconds)


def fill(account):
    rate_limits.acquire(account, Rank.CRITICAL, 1)
    let_pass(60)


def hold(tokens):
    """Sets the stored tokens. With `at` in the future, the next draw adds no refill."""
    redis_client.client().hset(BUCKET, mapping={"tokens": tokens, "at": time.time() + 60})


@pytest.mark.parametrize("rate", [10, 20, 30, 200, 10_000])
def test_a_full_bucket_and_a_seconds_refill_stay_within_the_limit(rate):
    depth, refill, floors = rate_limits.bucket_size(rate, 0.25)

    assert depth + refill <= rate
    assert list(floors) == sorted(set(floors))


def test_a_missing_bucket_starts_empty(account):
    assert rate_limits.acquire(account, Rank.CRITICAL, 10).messages == 0


def test_an_idle_accounts_bucket_fills_before_its_first_message(account, workers):
    workers.tick()
    let_pass(1)

    assert rate_limits.acquire(account, Rank.CRITICAL, 10).messages == 10


def test_the_refill_waits_a_moment_after_the_burst_that_ends_a_lull(account):
    fill(account)
    before = time.time()

    assert rate_limits.acquire(account, Rank.CRITICAL, 100).messages == 16
    assert float(redis_client.client().hget(BUCKET, "at")) >= before + 0.09


def test_each_rank_leaves_tokens_to_those_before_it(account):
    granted = []
    for rank in Rank:
        hold(16)
        granted.append(rate_limits.acquire(account, rank, 100).messages)

    assert granted == [16, 12, 9, 6]


def test_sms_is_counted_in_segments_and_a_long_one_may_borrow(account):
    hold(16)
    assert rate_limits.acquire(account, Rank.CRITICAL, 10, [3] * 10).messages == 5
    hold(16)
    assert rate_limits.acquire(account, Rank.CRITICAL, 2, [24, 1]).messages == 1
    assert float(redis_client.client().hget(BUCKET, "tokens")) == -8


def test_more_workers_get_no_more_allowance(account):
    def draw(_):
        return sum(rate_limits.acquire(account, Rank.CRITICAL, 5).messages for _ in range(100))

    started = time.monotonic()
    with ThreadPoolExecutor(8) as pool:
        granted = sum(pool.map(draw, range(8)))

    assert 0 < granted <= account.rate * (time.monotonic() - started)


def test_a_429_pauses_the_account_and_then_slows_it(account):
    account = replace(account, rate=2000)
    rate_limits.report(account, [Outcome(Result.THROTTLED, retry_after=30)] * 20)
    paused = rate_limits.acquire(account, Rank.CRITICAL, 1)
    assert (paused.messages, paused.circuit_open, paused.wait > 20) == (0, True, True)

    rate_limits.report(account, [Outcome(Result.ACCEPTED)])
    assert rate_limits.health(account).throttled

    let_pass(30)
    hold(-100_000)
    slowed = rate_limits.acquire(account, Rank.CRITICAL, 1).wait
    let_pass(100)
    hold(-100_000)
    assert 1.2 < slowed / rate_limits.acquire(account, Rank.CRITICAL, 1).wait < 1.5


def test_the_breaker_opens_lets_one_through_and_closes(account):
    fill(account)
    rate_limits.report(account, [Outcome(Result.RETRY)] * (rate_limits.FAILURES_TO_OPEN - 1))
    assert not rate_limits.health(account).breaker_open
    rate_limits.report(account, [Outcome(Result.UNKNOWN)])
    assert rate_limits.acquire(account, Rank.CRITICAL, 5).circuit_open

    let_pass(rate_limits.OPEN_SECONDS)
    assert [rate_limits.acquire(account, Rank.CRITICAL, 5).messages for _ in range(2)] == [1, 0]
    rate_limits.report(account, [Outcome(Result.ACCEPTED)])
    assert rate_limits.acquire(account, Rank.CRITICAL, 5).messages == 5


def test_trouble_with_messages_says_nothing_about_the_account(account):
    fill(account)
    trouble = [
        Outcome(Result.REJECTED),
        Outcome(Result.RETRY, local=True),
        Outcome(Result.THROTTLED, retry_after=30, local=True),
    ]
    for outcome in trouble:
        rate_limits.report(account, [outcome] * 20)

    assert rate_limits.acquire(account, Rank.CRITICAL, 5).messages == 5
