"""An answer that may concern the message, the destination or the account."""

from datetime import timedelta

import pytest
from django.db.models import F

from notifier import accounts
from notifier.accounts import rate_limits
from notifier.models import Account, DeadLetter, DeliveryEvent, Pending, Suppression
from notifier.monitoring.doctor import setup
from notifier.providers.base import Outcome, Result
from notifier.runtime import redis_client
from tests.harness.api import outcomes
from tests.harness.providers import use_providers
from tests.harness.waiting import wait_until

BY_TWILIO, BY_BOTH = "+15005550020", "+15005550010"
CHARGE = {"amount": "$5", "reference": "R1"}


def is_stopped(name):
    return rate_limits.health(accounts.named(name)).breaker_open


def try_again(workers):
    DeliveryEvent.objects.update(created_at=F("created_at") - timedelta(seconds=5))
    workers.skip_waits()
    workers.step()


def test_a_declined_message_goes_by_the_next_account_and_others_by_the_first(api, workers, sandbox):
    type, odd = api.define(["sms"], priority="critical", maxAttempts=1), api.user(phone=BY_TWILIO)
    ended = [workers.finish(api, api.notify(user, type)) for user in [odd] * 4 + [api.user()]]

    assert [e["deliveries"][0]["provider"] for e in ended] == ["sms-backup"] * 4 + ["sms-main"]
    assert not is_stopped("sms-main")


def test_it_fails_once_every_account_has_declined_it_and_one_takes_others(api, workers, sandbox):
    type = api.define(["sms"], priority="critical", retrySeconds=600)
    id = api.notify(api.user(phone=BY_BOTH), type)
    workers.run_until(lambda: DeliveryEvent.objects.count() == 2)
    try_again(workers)
    assert outcomes(api.notification(id)) == [("sms", "pending", "declined")]

    workers.finish(api, api.notify(api.user(), type))
    workers.run_until(lambda: try_again(workers) or api.notification(id)["final"])
    assert outcomes(api.notification(id)) == [("sms", "failed", "rejected")]
    assert (DeadLetter.objects.count(), Suppression.objects.count()) == (1, 0)


def test_an_account_that_declines_everyone_stops_and_loses_nothing(api, workers, sandbox):
    sandbox.switch("smtp", fault="decline")
    type, users = (
        api.define(["email"], onUnknown="hold", maxAttempts=1),
        [api.user() for _ in range(3)],
    )
    ids = [api.notify(user, type) for user in users[:2]]
    workers.run_until(lambda: DeliveryEvent.objects.count() == 2)
    try_again(workers)
    assert not is_stopped("mail")

    ids.append(api.notify(users[2], type))
    workers.run_until(lambda: is_stopped("mail"))
    assert "Relay access denied" in Account.objects.get(name="mail").fault
    [finding] = wait_until(lambda: [f for f in setup.provider_accounts() if "Relay" in f.fault])
    assert "resumes by itself" in finding.remedy
    sandbox.switch("smtp", fault="none")
    redis_client.client().hset("ratelimit:mail", "open_until", 0)
    workers.run_until(lambda: workers.skip_waits() or not Pending.objects.exists())

    assert [outcomes(api.notification(id)) for id in ids] == [[("email", "sent", None)]] * 3
    assert sorted(m["to"] for m in sandbox.messages()) == sorted(u["email"] for u in users)
    assert not is_stopped("mail")


def test_the_same_people_cannot_stop_it_twice(sandbox):
    account, redis = accounts.named("mail"), redis_client.client()
    rate_limits.report(account, [], [1, 2, 3])
    redis.hdel("ratelimit:mail", "open_until")
    rate_limits.report(account, [], [1, 2, 3])
    assert not is_stopped("mail")

    rate_limits.report(account, [], [4])
    assert is_stopped("mail")


def test_the_retries_of_a_few_bad_destinations_do_not_stop_a_working_account(sandbox):
    account = accounts.named("mail")
    rate_limits.report(account, [], ["a", "b", "c"])
    assert rate_limits.recent_results(account).declines_everyone

    rate_limits.report(account, [Outcome(Result.ACCEPTED)])
    rate_limits.report(account, [], ["a", "b", "c"])
    rate_limits.report(account, [], ["d"])
    assert not is_stopped("mail")
    assert not rate_limits.recent_results(account).declines_everyone


def test_one_number_under_many_user_ids_stops_no_account(api, workers, sandbox):
    type = api.define(["sms"], priority="critical", retrySeconds=600)
    for _ in range(4):
        api.notify(api.user(phone=BY_BOTH), type)
    workers.run_until(lambda: DeliveryEvent.objects.count() == 8)

    assert [is_stopped("sms-main"), is_stopped("sms-backup")] == [False, False]


def test_a_destination_that_no_account_serves_fails_at_once(api, workers, sandbox):
    use_providers(sandbox, {"sms-backup": None})
    type = api.define(["sms"])
    ended = [
        workers.finish(api, api.notify(api.user(phone="+15005550003"), type)) for _ in range(4)
    ]

    assert [outcomes(each) for each in ended] == [[("sms", "failed", "rejected")]] * 4
    assert not is_stopped("sms-main")


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        ("take_and_500", "unknown"),
        ("take_and_502", "unknown"),
        ("throttle", "sent"),
        ("unavailable", "sent"),
    ],
)
def test_a_held_type_goes_again_only_after_a_certain_refusal(api, workers, sandbox, fault, status):
    sandbox.switch("twilio", fault=fault, faultCalls=1)
    ended = workers.finish(api, api.notify(api.user(email=None), "payment_charged", CHARGE))

    assert (ended["status"], len(sandbox.messages())) == (status, 1)
