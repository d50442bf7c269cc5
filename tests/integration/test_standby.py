"""The allowance of critical messages while Redis is away."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from notifier import accounts
from notifier.accounts import rate_limits
from notifier.accounts.rate_limits import Rank
from notifier.providers.base import Outcome, Result
from notifier.runtime import redis_client
from tests.harness.providers import use_providers
from tests.harness.waiting import wait_until

RATE = 50


@pytest.fixture
def account(sandbox, monkeypatch):
    use_providers(sandbox, {"sms-main": {"rate": RATE}})
    monkeypatch.setattr(redis_client.FailFastPool, "resting_until", float("inf"))
    return accounts.named("sms-main")


def draw_for(account, seconds, cost=1):
    units, until = 0, time.monotonic() + seconds
    while time.monotonic() < until:
        units += cost * rate_limits.acquire(account, Rank.CRITICAL, 5, [cost] * 5).messages
        time.sleep(0.01)
    connection.close()
    return units


@pytest.mark.parametrize("cost", [1, 8])
def test_workers_together_keep_to_the_rate(account, cost):
    began = time.monotonic()
    with ThreadPoolExecutor() as threads:
        units = sum(threads.map(lambda _: draw_for(account, 2, cost), range(4)))

    assert cost < units <= RATE * (time.monotonic() - began) * 0.8


def test_only_critical_messages_draw_on_it(account):
    wait_until(lambda: rate_limits.acquire(account, Rank.CRITICAL, 1).messages)

    assert rate_limits.acquire(account, Rank.SINGLE, 1).circuit_open


def test_workers_that_still_reach_redis_leave_it_its_share(account, monkeypatch):
    wait_until(lambda: rate_limits.acquire(account, Rank.CRITICAL, 1).messages)
    monkeypatch.undo()
    began = time.monotonic()

    assert 0 < draw_for(accounts.named("sms-main"), 1.5) <= RATE * (time.monotonic() - began) * 0.2


@pytest.mark.parametrize(
    "answers",
    [
        [Outcome(Result.THROTTLED, retry_after=60)],
        [Outcome(Result.MISCONFIGURED)],
        [Outcome(Result.RETRY)] * 5,
    ],
)
def test_the_providers_trouble_shuts_it(account, answers):
    wait_until(lambda: rate_limits.acquire(account, Rank.CRITICAL, 1).messages)
    rate_limits.report(account, [Outcome(Result.RETRY), Outcome(Result.ACCEPTED)])
    assert not rate_limits.acquire(account, Rank.CRITICAL, 1).circuit_open

    rate_limits.report(account, answers)
    assert rate_limits.acquire(account, Rank.CRITICAL, 1)[::2] == (0, True)
