"""A limited SMS account, short timeouts, and providers that break."""

import os
import signal
import time

import pytest

from config.stack.ports import free_port
from notifier.accounts.rate_limits import FAILURES_TO_OPEN
from notifier.codes import Status
from tests.harness.api import new_phone, outcomes
from tests.harness.providers import write_providers
from tests.harness.receiver import HANG, running_receiver
from tests.harness.sandbox import running_sandbox
from tests.harness.stack import Stack
from tests.harness.waiting import wait_until

LIMIT = 20
TIMEOUT = 3
CODE = {"code": "481516"}


@pytest.fixture(scope="module")
def own_stack(tmp_path_factory, migrated_folder):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with running_sandbox(tmp_path_factory.mktemp("sandbox"), site_url=url, public_url=url) as box:
        changes = {name: {"timeout": TIMEOUT} for name in ("android", "sms-backup", "mail")}
        changes["sms-main"] = {"timeout": TIMEOUT, "rate": LIMIT, "reserve": 0.5}
        providers = write_providers(box, changes)
        with Stack(migrated_folder(), port=port, providers=providers) as stack:
            stack.sandbox = box
            yield stack


@pytest.fixture
def stack(own_stack):
    """Starts each test with healthy providers, and the second SMS account disabled."""
    own_stack.sandbox.reset()
    if breakers := own_stack.redis.keys("ratelimit:*"):
        own_stack.redis.delete(*breakers)
    set_backup(own_stack, disabled=True)
    return own_stack


def set_backup(stack, *, disabled):
    stack.sql(
        "INSERT INTO notifier_account (name, disabled, fault) VALUES ('sms-backup', %s, '')"
        " ON CONFLICT (name) DO UPDATE SET disabled = excluded.disabled",
        [disabled],
    )


def notify_many(api, type, count):
    """Texts to numbers of their own, in one call. Returns the ids."""
    notifications = [
        {"userId": phone, "type": type, "data": {}, "idempotencyKey": "1", "to": {"phone": phone}}
        for phone in (new_phone() for _ in range(count))
    ]
    results = api.call("POST", "/notifications/batch", {"notifications": notifications})["results"]
    return [result["notificationId"] for result in results]


def taken(sandbox, provider="twilio"):
    return sandbox.stats(provider)["taken"]


def idle_seconds(stack):
    return time.time() - float(stack.redis.hget("ratelimit:sms-main", "at") or "inf")


def test_codes_overtake_a_campaign_that_uses_the_whole_refill(api, sandbox):
    sandbox.switch("twilio", limit=LIMIT)
    people = {f"shopper-{number}": new_phone() for number in range(2000)}
    rows = "userId,phone\n" + "".join(f"{user},{phone}\n" for user, phone in people.items())
    api.call("POST", "/users/import", raw=rows, content_type="text/csv")
    users = [api.user() for _ in range(3)]
    campaign = {
        "name": "Sale",
        "channel": "sms",
        "templates": {"en": {"sms": {"body": "Sale"}}},
        "audience": {"userIds": list(people)},
    }
    path = f"/campaigns/{api.call('POST', '/campaigns', campaign)['campaignId']}"
    api.call("POST", f"{path}/start", {})
    wait_until(lambda: taken(sandbox) >= 60)

    went_first = []
    for user in users:
        code = api.notify(user, "login_code", CODE)
        before = taken(sandbox)
        assert outcomes(api.final(code)) == [("sms", "delivered", None)]
        went_first.append([m["to"] for m in sandbox.messages()].index(user["phone"]) - before)
    api.call("POST", f"{path}/cancel", {})
    wait_until(lambda: api.get(path)["counts"]["pending"] == 0)

    assert max(went_first) < LIMIT
    assert sandbox.stats("twilio")["overLimit"] == 0


def test_a_burst_of_codes_after_a_lull_stays_within_the_limit(stack, api, sandbox):
    stack.sql("UPDATE notifier_account SET rate = 100 WHERE name = 'sms-main'")
    sandbox.switch("twilio", limit=100, receipts="none")
    type = api.define(["sms"], priority="critical", limits=[])
    wait_until(lambda: idle_seconds(stack) > 1)
    notify_many(api, type, 150)
    wait_until(lambda: taken(sandbox) == 150)
    stack.sql("UPDATE notifier_account SET rate = NULL")

    assert sandbox.stats("twilio")["peakPerSecond"] <= 100


def test_a_429_slows_the_account_and_all_arrive_once(api, sandbox):
    sandbox.switch("twilio", fault="throttle", faultCalls=1, retryAfter=2)
    type, asked_at = api.define(["sms"], maxAttempts=1), time.time()
    sent = [api.final(each) for each in notify_many(api, type, 20)]

    assert {n["deliveries"][0]["attempts"] for n in sent} == {1}
    times = [message["at"] for message in sandbox.messages()]
    assert len(times) == sandbox.stats("twilio")["addresses"] == 20
    # Only those that were under way when the 429 came may go before Retry-After has passed.
    assert sum(at < asked_at + 2 for at in times) < 10


def test_a_timeout_holds_a_charge_for_its_receipt_and_resends_an_order(api, sandbox):
    user = api.user(email=None)
    sandbox.switch("twilio", fault="take_and_hang", receiptDelay=TIMEOUT + 2)
    sandbox.switch("fcm", fault="take_and_hang", faultCalls=1)
    charge = api.notify(user, "payment_charged", {"amount": "$5", "reference": "R1"})
    order = api.notify(user, "order_shipped", {"orderId": "7"}, channels=["push"])

    assert api.final(charge)["status"] == "unknown"
    wait_until(lambda: api.notification(charge)["status"] == "delivered")
    assert api.final(order)["status"] == "sent"
    assert len(sandbox.messages(user["phone"])) == 1
    first, copy = sandbox.messages(user["token"])
    assert (copy["title"], copy["collapseId"]) == (f"Copy: {first['title']}", first["collapseId"])


def test_a_hanging_sms_provider_hurts_no_other_channel(stack, api, sandbox):
    stack.sql(
        "UPDATE notifier_notificationtype SET fallback_after_seconds = 2 WHERE key = 'login_code'"
    )
    sandbox.switch("twilio", fault="hang")
    verified, unverified, shopper = api.user(), api.user(emailVerified=False), api.user()
    codes = [api.notify(user, "login_code", CODE) for user in (verified, unverified)]
    wait_until(lambda: sandbox.stats("twilio")["calls"] >= 2)

    order = api.final(api.notify(shopper, "order_shipped", {"orderId": "8"}))
    assert outcomes(order) == [("email", "sent", None), ("push", "sent", None)]
    [mail] = wait_until(lambda: sandbox.messages(verified["email"]))
    wait_until(lambda: ("email", "skipped", "unverified") in outcomes(api.notification(codes[1])))
    assert "481516" in mail["body"]
    assert (taken(sandbox), sandbox.messages(unverified["email"])) == (0, [])
    for code in codes:
        api.call("DELETE", f"/notifications/{code}")
        api.final(code)


def test_traffic_overflows_to_the_second_account_at_the_limit(stack, api, sandbox):
    set_backup(stack, disabled=False)
    sandbox.switch("twilio", limit=LIMIT)
    sandbox.switch("vonage", limit=30)
    for each in notify_many(api, api.define(["sms"]), 80):
        api.final(each)

    main, backup = sandbox.stats("twilio"), sandbox.stats("vonage")
    assert len({message["to"] for message in sandbox.messages()}) == len(sandbox.messages()) == 80
    assert min(main["taken"], backup["taken"]) >= 10
    assert main["overLimit"] == backup["overLimit"] == 0


def test_the_breaker_moves_traffic_and_brings_it_back(stack, api, sandbox):
    set_backup(stack, disabled=False)
    sandbox.switch("twilio", fault="error")
    type = api.define(["sms"], retrySeconds=0.01)

    def carriers(count):
        return {api.final(n)["deliveries"][0]["provider"] for n in notify_many(api, type, count)}

    assert carriers(40) == {"sms-backup"}
    assert FAILURES_TO_OPEN <= sandbox.stats("twilio")["calls"] < 15
    assert taken(sandbox, "vonage") == 40

    sandbox.switch("twilio", fault="none")
    wait_until(lambda: carriers(1) == {"sms-main"}, interval=0.5)
    assert carriers(1) == {"sms-main"}


def test_an_operator_changes_a_rate_without_a_restart(stack, api, sandbox):
    type = api.define(["sms"])
    stack.sql("UPDATE notifier_account SET rate = 500 WHERE name = 'sms-main'")
    sandbox.switch("twilio", receipts="none")
    for each in notify_many(api, type, 100):
        api.final(each)
    stack.sql("UPDATE notifier_account SET rate = NULL")

    assert sandbox.stats("twilio")["peakPerSecond"] > LIMIT * 1.5


def test_a_dead_letter_is_replayed_while_its_callback_hangs(stack, api, sandbox):
    with running_receiver() as receiver:
        receiver.answer(HANG)
        stack.sql("UPDATE notifier_caller SET callback_url = %s", [receiver.url])
        sandbox.switch("fcm", fault="error", faultCalls=2)
        notification_id = api.notify(api.user(), api.define(maxAttempts=2, retrySeconds=0.01))
        wait_until(lambda: receiver.calls)

        [letter] = (x for x in api.get("/dead-letters") if x["notificationId"] == notification_id)
        api.call("POST", f"/dead-letters/{letter['deadLetterId']}/replay")
        assert api.final(notification_id)["status"] == "sent"
        assert (taken(sandbox, "fcm"), len(receiver.calls)) == (1, 1)

        receiver.released.set()
        wait_until(lambda: len(receiver.calls) == 2)
        stack.sql("UPDATE notifier_caller SET callback_url = ''")
    assert [call.json["data"]["status"] for call in receiver.calls] == ["failed", "sent"]


def test_a_killed_worker_loses_nobody_and_repeats_only_what_was_in_flight(stack, api, sandbox):
    stack.sql("UPDATE notifier_account SET rate = 60 WHERE name = 'android'")
    people = api.crowd(200)
    campaign = {
        "name": "Kill",
        "channel": "push",
        "templates": {"en": {"push": {"title": "Sale", "body": "Sale"}}},
        "audience": {"userIds": people},
    }
    stack.wait_ready()
    worker = stack.status["processes"]["bulk.push"]
    path = f"/campaigns/{api.call('POST', '/campaigns', campaign)['campaignId']}"
    api.call("POST", f"{path}/start", {})
    wait_until(lambda: taken(sandbox, "fcm") >= 30)

    os.killpg(worker, signal.SIGKILL)
    [(in_flight,)] = stack.sql(
        "SELECT count(*) FROM notifier_delivery WHERE status = %s", [Status.SENDING.value]
    )
    assert taken(sandbox, "fcm") < 200

    ended = wait_until(lambda: (c := api.get(path))["state"] == "finished" and c)
    assert ended["counts"]["sent"] == sandbox.stats("fcm")["addresses"] == 200
    assert taken(sandbox, "fcm") - 200 <= in_flight
