"""Which account carries a message, and what a provider's refusal costs."""

import pytest

from notifier import accounts
from notifier.accounts import rate_limits
from notifier.models import Account, DeadLetter, Suppression
from notifier.runtime import redis_client
from tests.harness.api import outcomes
from tests.harness.providers import use_providers


def change(name, **fields):
    Account.objects.update_or_create(name=name, defaults=fields)
    accounts.forget()


def end_pauses():
    for key in redis_client.client().keys("ratelimit:*"):
        for field in ("open_until", "paused_until"):
            if redis_client.client().hexists(key, field):
                redis_client.client().hset(key, field, 1)


def carriers(notification):
    return [(d["provider"], d["attempts"]) for d in notification["deliveries"]]


@pytest.fixture
def text(api, workers, sandbox):
    """Sends a text to a new user, and returns the finished notification."""
    sandbox.switch("vonage", receipts="none")
    type = api.define(["sms"], retrySeconds=0.01)
    return lambda: workers.finish(api, api.notify(api.user(), type))


def test_each_device_goes_by_its_platforms_account(api, workers, sandbox):
    user = api.user()
    for token in ("dead0", "abc0"):
        api.call("POST", f"/users/{user['userId']}/devices", {"token": token, "platform": "apns"})
    sent = workers.finish(api, api.notify(user, api.define()))

    assert sorted(carriers(sent)) == [("android", 1), ("ios", 1), ("ios", 1)]
    devices = api.get(f"/users/{user['userId']}")["devices"]
    assert [device["token"] for device in devices] == [user["token"], "abc0"]


def test_a_browser_is_reached_through_fcm_unless_the_push_is_silent(api, workers, sandbox):
    user = api.user(tokens=["phone"])
    api.call("POST", f"/users/{user['userId']}/devices", {"token": "tab", "platform": "fcm_web"})
    silent = api.define(templates={"en": {"push": {"silent": True, "data": {"sync": "1"}}}})

    sent = workers.finish(api, api.notify(user, silent))
    assert outcomes(sent) == [("push", "sent", None), ("push", "skipped", "silent_to_browser")]
    assert [message["to"] for message in sandbox.messages()] == ["phone"]

    assert carriers(workers.finish(api, api.notify(user, api.define()))) == [("android", 1)] * 2
    assert len(sandbox.messages("tab")) == 1


def test_an_account_carries_only_its_priorities(api, workers, sandbox):
    use_providers(sandbox, {"sms-main": {"priorities": ["bulk"]}})
    sandbox.switch("vonage", receipts="none")
    for priority in ("bulk", "critical"):
        workers.finish(api, api.notify(api.user(), api.define(["sms"], priority=priority)))

    assert [message["provider"] for message in sandbox.messages()] == ["twilio", "vonage"]


def test_an_operator_can_disable_an_account_and_bring_it_back(text):
    change("sms-main", disabled=True)
    assert carriers(text()) == [("sms-backup", 1)]
    change("sms-main", disabled=False)
    rate_limits.refund(accounts.named("sms-main"), 16)
    assert carriers(text()) == [("sms-main", 1)]


def test_a_retry_prefers_another_account(text, sandbox):
    sandbox.switch("twilio", fault="error")

    assert carriers(text()) == [("sms-backup", 2)]


def test_wrong_credentials_stop_the_account_and_cost_nobody_anything(text, sandbox):
    sandbox.switch("twilio", fault="unauthorized")
    assert [carriers(text()) for _ in range(2)] == [[("sms-backup", 1)]] * 2
    assert sandbox.stats("twilio")["calls"] == 1
    assert "20003" in Account.objects.get(name="sms-main").fault
    assert not Suppression.objects.exists()

    sandbox.switch("twilio", fault="none")
    end_pauses()
    accounts.forget()
    assert carriers(text()) == [("sms-main", 1)]
    assert Account.objects.get(name="sms-main").fault == ""


@pytest.mark.parametrize(
    ("channel", "provider", "fault"),
    [
        ("email", "smtp", "throttle"),
        ("push", "fcm", "throttle"),
        ("email", "smtp", "unauthorized"),
        ("push", "fcm", "unauthorized"),
    ],
)
def test_the_accounts_trouble_uses_up_no_attempts(api, workers, sandbox, channel, provider, fault):
    sandbox.switch(provider, fault=fault, faultCalls=3)
    type = api.define([channel], maxAttempts=1)
    ids = [api.notify(api.user(), type) for _ in range(3)]
    workers.run_until(lambda: end_pauses() or workers.skip_waits() or len(sandbox.messages()) == 3)

    finished = [workers.finish(api, each) for each in ids]
    assert [(n["status"], n["deliveries"][0]["attempts"]) for n in finished] == [("sent", 1)] * 3
    assert sandbox.stats(provider)["addresses"] == sandbox.stats(provider)["taken"] == 3
    assert not Suppression.objects.exists()
    assert not DeadLetter.objects.exists()


def test_one_refused_mailbox_spares_the_others_in_its_batch(api, workers, sandbox):
    type = api.define(["email"])
    mailboxes = ["ann@example.com", "invalid@example.com", "bob@example.com"]
    ids = [api.notify(api.user(email=mailbox), type) for mailbox in mailboxes]

    assert [outcomes(workers.finish(api, each))[0][1:] for each in ids] == [
        ("sent", None),
        ("failed", "rejected"),
        ("sent", None),
    ]
    assert (sandbox.stats("smtp")["calls"], sandbox.stats("smtp")["taken"]) == (3, 2)
    assert not Suppression.objects.exists()


def test_an_invalid_argument_is_not_retried_and_keeps_the_token(api, workers, sandbox):
    user = api.user(tokens=["invalid-1"])
    refused = workers.finish(api, api.notify(user, api.define()))

    assert outcomes(refused) == [("push", "failed", "rejected")]
    assert sandbox.stats("fcm")["calls"] == 1
    assert len(api.get(f"/users/{user['userId']}")["devices"]) == 1


def test_a_retry_never_outlives_its_message(api, workers, sandbox):
    sandbox.switch("fcm", fault="error", faultCalls=1)
    type = api.define(ttlSeconds=2, retrySeconds=600)
    ended = workers.finish(api, api.notify(api.user(), type))

    assert outcomes(ended) == [("push", "expired", "expired")]
    assert sandbox.messages() == []
