"""The real scripts on a real Redis, with only their clock replaced."""

from collections import defaultdict
from importlib.resources import files
from itertools import cycle
from types import SimpleNamespace

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from notifier.accounts import rate_limits
from notifier.accounts.rate_limits import Rank
from notifier.codes import Channel
from notifier.runtime import redis_client
from tests.harness.properties import seeded

MILLISECONDS = st.sampled_from([0, 1, 10, 50, 200, 999, 5000])
draws = st.lists(
    st.tuples(MILLISECONDS, st.sampled_from(Rank), st.integers(1, 2000)), min_size=10, max_size=30
)


class Bucket:
    def __init__(self, rate, channel=Channel.PUSH):
        redis_client.client().flushall()
        settings = SimpleNamespace(reserve=0.25, provider=SimpleNamespace(channel=channel))
        self.account = SimpleNamespace(
            on_standby=False, name="a", rate=rate, disabled=False, settings=settings
        )
        self.now = 1_800_000_000_000

    def wait(self, milliseconds):
        self.now += milliseconds
        redis_client.client().mset({"seconds": self.now // 1000, "micros": self.now % 1000 * 1000})

    def draw(self, after, rank, wanted):
        self.wait(after)
        return rate_limits.acquire(self.account, rank, wanted)


@pytest.fixture(autouse=True)
def stopped_clock(monkeypatch):
    scripts = {}
    for name in ("acquire", "settle"):
        source = (files(rate_limits) / f"{name}.lua").read_text()
        assert "redis.call('TIME')" in source
        source = source.replace("redis.call('TIME')", "redis.call('MGET', 'seconds', 'micros')")
        scripts[name] = redis_client.client().register_script(source)
    monkeypatch.setattr(rate_limits, "_script", scripts.get)


@settings(seeded, max_examples=50)
@given(st.integers(1, 10_000), draws)
def test_no_second_holds_more_than_the_limit(rate, draws):
    bucket, granted = Bucket(rate), []
    for after, rank, wanted in draws:
        messages = bucket.draw(after, rank, wanted).messages
        granted.append((bucket.now, messages))

        assert 0 <= messages <= wanted
        assert sum(count for at, count in granted if at > bucket.now - 1000) <= rate


@settings(seeded, max_examples=50)
@given(st.integers(100, 10_000), draws, st.sampled_from([Channel.PUSH, Channel.SMS]))
def test_a_code_finds_a_token_whatever_lower_ranks_have_drawn(rate, draws, channel):
    bucket = Bucket(rate, channel)
    bucket.draw(0, Rank.CAMPAIGN, 1)
    bucket.now += 1000
    for after, rank, wanted in draws:
        bucket.draw(after, max(rank, Rank.SINGLE), wanted)

    assert bucket.draw(0, Rank.CRITICAL, 1).messages == 1


@settings(seeded, max_examples=50)
@given(st.integers(1, 10_000), st.sampled_from(Rank), st.integers(1, 2000))
def test_waiting_as_long_as_it_says_is_enough(rate, rank, wanted):
    bucket = Bucket(rate)
    refused = bucket.draw(0, rank, wanted)

    assert refused.messages == 0
    assert bucket.draw(round(refused.wait * 1000) + 1, rank, wanted).messages > 0


def texts_started(rate, rank, stalls):
    """Workers ask every 20 ms for four seconds, and start their calls after each stall in turn.

    Returns the millisecond at which each call started.
    """
    bucket, stalls = Bucket(rate, Channel.SMS), cycle(stalls)
    due, started = defaultdict(list), []
    for _ in range(200):
        if (grant := bucket.draw(20, rank, rate)).messages:
            due[bucket.now + next(stalls)].append(grant)
        for grant in due.pop(bucket.now, ()):
            rate_limits.settle(bucket.account, grant.reservation, grant.messages)
            started += [bucket.now] * grant.messages
    return started


@settings(seeded, max_examples=15)
@given(
    st.integers(1, 500),
    st.sampled_from(Rank),
    st.lists(st.sampled_from([0, 20, 100, 400, 1500]), min_size=1, max_size=30),
)
@example(100, Rank.CRITICAL, [400] * 20 + [0] * 80)
def test_no_second_holds_more_calls_than_the_limit_however_late_they_start(rate, rank, stalls):
    started = texts_started(rate, rank, stalls)

    assert 0 < max(sum(end - 1000 < at <= end for at in started) for end in set(started)) <= rate


@pytest.mark.parametrize("rate", [1, 10, 30, 200])
def test_calls_that_start_promptly_lose_little_to_the_window(rate):
    refill = rate_limits.bucket_size(rate, 0.25).refill

    assert len(texts_started(rate, Rank.CAMPAIGN, [20])) >= int(4 * refill * 0.9)
