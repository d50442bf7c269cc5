"""Only channels with an account have pools, and those do the work of the others."""

import pytest

from notifier.models import Fanout
from notifier.monitoring import backlog
from notifier.runtime import heartbeats, pools
from notifier.runtime.pools import GROUPS, POOLS
from notifier.sending import poller
from tests.harness.api import outcomes
from tests.harness.campaigns import Campaign, people
from tests.harness.inbox import inbox_type
from tests.harness.providers import use_only
from tests.harness.waiting import wait_until
from tests.integration.test_monitoring import doctor, healthy, scrape  # noqa: F401

FOR_MAIL = ["critical.email", "transactional.email", "bulk.email", "control", "housekeeping"]


def run_until(workers, condition):
    return wait_until(lambda: workers.step(pools.needed()) or condition())


def test_the_three_priorities_together_run_each_pool_once():
    together = [*GROUPS["critical"], *GROUPS["transactional"], *GROUPS["bulk"]]

    assert sorted(together) == sorted(GROUPS["all"]) == sorted(POOLS)


def test_without_any_account_there_is_still_a_pool_for_each_priority(settings):
    settings.NOTIFIER_PROVIDERS = ""

    assert pools.needed() == [pool.replace("email", "push") for pool in FOR_MAIL]


@pytest.mark.parametrize("priority", ["critical", "transactional", "bulk"])
def test_a_message_ends_with_its_reason_or_in_the_inbox(api, workers, sandbox, priority):
    use_only(sandbox, "mail")
    sent = api.notify(api.user(), inbox_type(api, channels=["push", "inbox"], priority=priority))

    assert pools.needed() == FOR_MAIL
    assert sum(line.waiting for line in backlog.by_queue()) == 2
    run_until(workers, lambda: api.notification(sent)["final"])
    assert outcomes(api.notification(sent)) == [
        ("inbox", "delivered", None),
        ("push", "failed", "no_provider"),
    ]


def test_a_critical_worker_needs_no_wake_to_fail_a_text_and_send_its_fallback(api, sandbox):
    use_only(sandbox, "mail")
    fallback = {"channel": "email", "afterSeconds": 3000}
    code = api.notify(api.user(), api.define(["sms"], priority="critical", fallback=fallback))

    wait_until(lambda: poller.poll("critical.email") or api.notification(code)["final"])
    assert outcomes(api.notification(code)) == [
        ("email", "sent", None),
        ("sms", "failed", "no_provider"),
    ]


def test_a_campaign_ends_though_its_channel_has_lost_its_account(api, workers, sandbox):
    campaign = Campaign(api, people(api, 3), "sms").start()
    wait_until(lambda: workers.tick() or Fanout.objects.exists())
    use_only(sandbox, "mail")
    workers.step(["control"])

    assert {line.queue: line.people for line in backlog.by_queue()}["bulk.email"] == 3
    run_until(workers, lambda: campaign.counts.get("failed") == 3)
    assert campaign.reaches("finished", workers)["reasons"] == {"no_provider": 3}


@pytest.mark.usefixtures("healthy")
def test_nothing_complains_of_pools_that_need_not_run(api, sandbox):
    use_only(sandbox, "mail")
    for pool in POOLS.keys() - FOR_MAIL:
        heartbeats.withdraw(pool, "test", POOLS[pool].processes)

    status, output = doctor()
    watched = [key[1] for key in scrape(api) if key[0] == "notifier_worker_processes"]

    assert (status, {line.split()[0] for line in output.splitlines()}) == (0, {"ok"})
    assert watched == FOR_MAIL
