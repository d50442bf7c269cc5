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
from notifier.sending import dispatch, sender
from tests.harness.providers import use_providers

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


def test_the_last_rank_gets_the_whole_refill_while_it_is_alone(account):
    _, refill, _ = rate_limits.bucket_size(account.rate, 0.25)
    last = list(Rank)[-1]
    rate_limits.acquire(account, last, 100)
    granted = 0
    for _ in range(50):
        let_pass(0.01)
        granted += rate_limits.acquire(account, last, 100).messages

    # The first ten fill the bucket up to what the other ranks keep.
    assert granted >= refill / 2 - 11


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


@pytest.fixture
def still_window(monkeypatch):
    """Nothing leaves the window until a test ages it."""
    monkeypatch.setattr(rate_limits, "WINDOW_SECONDS", 1000)
    monkeypatch.setattr(rate_limits, "RESERVATION_SECONDS", 5000)


def age_window(windows):
    redis = redis_client.client()
    for entry in redis.zrange("window:sms-main", 0, -1):
        redis.zincrby("window:sms-main", -windows * rate_limits.WINDOW_SECONDS, entry)


def exhaust(account, rank=Rank.CRITICAL, cost=1):
    """Takes grants from a bucket that is always full, until the window has no room."""
    grants = []
    while True:
        hold(1000)
        if not (grant := rate_limits.acquire(account, rank, 1, [cost])).messages:
            return grants
        grants.append(grant)


@pytest.mark.usefixtures("still_window")
class TestWindow:
    def test_tokens_count_until_a_second_after_their_calls_start(self, account):
        stalled = exhaust(account)
        age_window(3)
        assert (len(stalled), exhaust(account)) == (200, [])

        for grant in stalled:
            rate_limits.settle(account, grant.reservation, 1)
        assert exhaust(account) == []
        age_window(1)
        assert len(exhaust(account)) == 200

    def test_each_rank_leaves_room_to_those_before_it(self, account):
        assert [len(exhaust(account, rank)) for rank in reversed(Rank)] == [190, 3, 3, 4]

    def test_it_counts_segments_and_frees_those_that_were_not_sent(self, account):
        first, second, *others = exhaust(account, cost=4)
        rate_limits.settle(account, first.reservation, 0)
        rate_limits.settle(account, second.reservation, 1)

        assert (len(others), len(exhaust(account))) == (48, 7)

    def test_a_dead_workers_room_comes_back(self, account):
        exhaust(account)
        age_window(5)

        assert len(exhaust(account)) == 200

    def test_it_follows_a_clock_that_steps_back(self, account):
        exhaust(account)
        age_window(-100)
        redis_client.client().hincrbyfloat(BUCKET, "asked_at", 100_000)
        assert exhaust(account) == []

        age_window(6)
        assert len(exhaust(account)) == 200

    @pytest.mark.parametrize(("rate", "texts"), [(0.5, 1), (1, 1), (2, 2), (3, 3), (10, 9)])
    def test_a_small_account_has_room_for_a_campaign(self, account, rate, texts):
        assert len(exhaust(replace(account, rate=rate), Rank.CAMPAIGN)) == texts

    def test_pushes_are_not_counted(self, sandbox):
        redis_client.client().hset("ratelimit:android", "tokens", 5)
        grant = rate_limits.acquire(accounts.named("android"), Rank.CRITICAL, 5)

        assert (grant.messages, grant.reservation) == (5, "")

    def test_a_worker_that_stalls_in_its_claim_does_not_pass_the_rate(
        self, api, workers, sandbox, monkeypatch
    ):
        use_providers(sandbox, {"sms-backup": None})
        account, claim, others = accounts.named("sms-main"), dispatch.claim, []

        def stall(*arguments):
            age_window(3)
            others.extend(exhaust(account))
            return claim(*arguments)

        monkeypatch.setattr(dispatch, "claim", stall)
        workers.finish(api, api.notify(api.user(), api.define(["sms"])))

        assert (len(sandbox.messages()), len(others), exhaust(account)) == (1, 199, [])
        age_window(1)
        assert len(exhaust(account)) == 1


def test_a_grant_is_settled_only_once_its_calls_have_started(api, workers, monkeypatch):
    steps, message, add_tasks = [], sender._message, sender.Sender._add_tasks
    monkeypatch.setattr(sender, "_message", lambda a: steps.append("start") or message(a))
    monkeypatch.setattr(
        sender.Sender, "_add_tasks", lambda s: s._loop.call_later(0.1, add_tasks, s)
    )
    monkeypatch.setattr(rate_limits, "settle", lambda *_: steps.append("settle"))

    workers.finish(api, api.notify(api.user(), api.define(["email"])))

    assert steps == ["start", "settle"]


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
