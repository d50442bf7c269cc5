"""The real script on a real Redis, with only its clock replaced."""

from importlib.resources import files
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from notifier.accounts import rate_limits
from notifier.accounts.rate_limits import Rank
from notifier.runtime import redis_client
from tests.harness.properties import seeded

MILLISECONDS = st.sampled_from([0, 1, 10, 50, 200, 999, 5000])
draws = st.lists(
    st.tuples(MILLISECONDS, st.sampled_from(Rank), st.integers(1, 2000)), min_size=10, max_size=30
)


class Bucket:
    def __init__(self, rate):
        redis_client.client().flushall()
        settings = SimpleNamespace(reserve=0.25)
        self.account = SimpleNamespace(
            on_standby=False, name="a", rate=rate, disabled=False, settings=settings
        )
        self.now = 1_800_000_000_000

    def draw(self, after, rank, wanted):
        self.now += after
        redis_client.client().mset({"seconds": self.now // 1000, "micros": self.now % 1000 * 1000})
        return rate_limits.acquire(self.account, rank, wanted)


@pytest.fixture(autouse=True)
def stopped_clock(monkeypatch):
    source = (files(rate_limits) / "acquire.lua").read_text()
    assert "redis.call('TIME')" in source
    source = source.replace("redis.call('TIME')", "redis.call('MGET', 'seconds', 'micros')")
    script = redis_client.client().register_script(source)
    monkeypatch.setattr(rate_limits, "_script", lambda name: script)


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
@given(st.integers(100, 10_000), draws)
def test_a_code_finds_a_token_whatever_lower_ranks_have_drawn(rate, draws):
    bucket = Bucket(rate)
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
