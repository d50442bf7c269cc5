"""Browsers' subscriptions, from registration to erasure."""

import io
import json
from base64 import b64encode
from urllib.parse import quote

import pytest
from django.core.management import CommandError, call_command

from notifier import accounts
from notifier.accounts import rate_limits, web_push
from notifier.channels import push_subscriptions
from notifier.models import Address
from notifier.people import recipients
from tests.harness.api import outcomes
from tests.harness.campaigns import Campaign
from tests.harness.providers import use_providers
from tests.harness.staff import staff_client, text_of


def device(subscription, **more):
    return {"platform": "webpush", "subscription": subscription, **more}


def subscribe(api, subscription, user=None):
    user = user or api.user(tokens=[])
    api.call("POST", f"/users/{user['userId']}/devices", device(subscription))
    return user


def tokens_of(api, user_id):
    return [each["token"] for each in api.get(f"/users/{user_id}")["devices"]]


def import_devices(api, **by_user):
    lines = (json.dumps({"userId": user, "devices": [each]}) for user, each in by_user.items())
    body = "\n".join(lines)
    return api.call("POST", "/users/import", raw=body, content_type="application/x-ndjson")


def test_a_push_reaches_a_browser_and_a_phone_each_by_its_account(api, workers, sandbox):
    subscription = sandbox.subscription("ana") | {"expirationTime": 1.9e12, "fromNextYear": True}
    user = subscribe(api, subscription, api.user())
    sent = workers.finish(api, api.notify(user, api.define(body="Olá")))

    assert sorted((d["provider"], d["status"]) for d in sent["deliveries"]) == [
        ("android", "sent"),
        ("browsers", "sent"),
    ]
    assert [message["body"] for message in sandbox.messages(subscription["endpoint"])] == ["Olá"]


def test_a_campaign_encrypts_for_each_browser_and_retires_those_that_are_gone(
    api, workers, sandbox
):
    names = ["ana", "bo", "dead-cy"]
    import_devices(api, **{name: device(sandbox.subscription(name)) for name in names})
    campaign = Campaign(api, names).start()
    workers.finish_fanouts()

    assert campaign.counts == {"audience": 3, "sent": 2, "failed": 1}
    assert [len(tokens_of(api, name)) for name in names] == [1, 1, 0]
    assert sandbox.stats("webpush")["addresses"] == 2


def test_the_endpoint_identifies_the_device_and_new_keys_replace_the_old(api, workers, sandbox):
    current = sandbox.subscription("ana")
    outdated = current | {"keys": sandbox.subscription("bo")["keys"]}
    first, second = subscribe(api, outdated), subscribe(api, outdated)
    subscribe(api, current, second)

    assert tokens_of(api, first["userId"]) == []
    assert tokens_of(api, second["userId"]) == [current["endpoint"]]
    assert outcomes(workers.finish(api, api.notify(second, api.define()))) == [
        ("push", "sent", None)
    ]


def test_a_device_is_removed_by_its_endpoint(api, sandbox):
    endpoint = "https://push.localhost/w/?token=a%2Fb%2b"
    user = subscribe(api, sandbox.subscription("ana") | {"endpoint": endpoint})
    api.call("DELETE", f"/users/{user['userId']}/devices/{quote(endpoint, safe='')}")

    assert tokens_of(api, user["userId"]) == []


def test_a_bad_device_is_refused_with_its_cause(api, sandbox):
    good, user = sandbox.subscription("ana"), api.user(tokens=[])

    def with_keys(**keys):
        return device(good | {"keys": good["keys"] | keys})

    for body, field, cause in [
        (device(good | {"endpoint": "https://127.0.0.1/x"}), "subscription", "not an allowed"),
        (device(good | {"endpoint": "http://push.localhost/x"}), "subscription", "https URL"),
        (device(good | {"endpoint": good["endpoint"] * 40}), "subscription", "up to 1024"),
        (device(good | {"endpoint": None}), "subscription", "must be a URL"),
        (device(json.dumps(good)), "subscription", "an object"),
        (with_keys(auth="c2hvcnQ"), "subscription", "`keys.auth` must be 16 bytes"),
        (with_keys(auth="é" * 22), "subscription", "`keys.auth` must be 16 bytes"),
        (with_keys(p256dh=None), "subscription", "`keys.p256dh` must be 65 bytes"),
        (with_keys(p256dh="B" + "A" * 86), "subscription", "on the curve"),
        (device(good, token="abc"), "token", "only a subscription"),
        (device(good, platform="fcm"), "platform", "Must be webpush"),
        ({"platform": "webpush", "token": good["endpoint"]}, "subscription", "needs one"),
        ({"platform": "fcm"}, "token", "required"),
    ]:
        problem = api.request("POST", f"/users/{user['userId']}/devices", body).json()
        assert (problem["status"], problem["field"]) == (422, field)
        assert cause in problem["detail"]
    assert tokens_of(api, user["userId"]) == []


def test_an_app_has_its_own_key_and_hosts(api, sandbox):
    shop = {"kind": "webpush", "rate": 1, "app": "shop", "base_url": sandbox.url}
    shop |= {"private_key_file": "apple.p8", "subject": "https://example.com"}
    use_providers(sandbox, {"shop": shop | {"allowed_hosts": ["shop.localhost"]}})
    path, subscription = f"/users/{api.user()['userId']}/devices", sandbox.subscription("ana")
    call_command("vapid_key", app="shop", stdout=(printed := io.StringIO()))

    assert web_push.public_key("other") == web_push.public_key() != web_push.public_key("shop")
    assert printed.getvalue() == f"{web_push.public_key('shop')}\n"
    assert api.request("POST", path, device(subscription, app="other")).status_code == 201
    assert api.request("POST", path, device(subscription, app="shop")).status_code == 422


def test_without_an_account_there_is_no_key_and_no_registration(api, sandbox):
    use_providers(sandbox, {"browsers": None})
    path = f"/users/{api.user()['userId']}/devices"

    assert web_push.public_key() is None
    refusal = api.request("POST", path, device(sandbox.subscription("ana"))).json()
    assert "No account" in refusal["detail"]
    with pytest.raises(CommandError, match="No account"):
        call_command("vapid_key")


def test_a_host_that_is_no_longer_allowed_is_not_called(api, workers, sandbox):
    user = subscribe(api, sandbox.subscription("ana"))
    use_providers(sandbox, {"browsers": {"allowed_hosts": ["other.localhost"]}})
    ended = workers.finish(api, api.notify(user, api.define()))

    assert outcomes(ended) == [("push", "failed", "rejected")]
    assert (sandbox.stats("webpush")["calls"], len(tokens_of(api, user["userId"]))) == (0, 1)


def test_a_silent_push_skips_a_browser(api, workers, sandbox):
    user = subscribe(api, sandbox.subscription("ana"))
    type = api.define(templates={"en": {"push": {"silent": True, "data": {"sync": "1"}}}})

    assert outcomes(workers.finish(api, api.notify(user, type))) == [
        ("push", "skipped", "silent_to_browser")
    ]


@pytest.mark.parametrize("fault", ["throttle", "unavailable", "take_and_drop"])
def test_a_push_services_trouble_does_not_stop_the_account(
    api, workers, sandbox, monkeypatch, fault
):
    monkeypatch.setattr(rate_limits, "FAILURES_TO_OPEN", 1)
    sandbox.switch("webpush", fault=fault, retryAfter=600)
    sent = api.notify(subscribe(api, sandbox.subscription("ana")), api.define())
    workers.run_until(lambda: rate_limits.health(accounts.named("browsers")).calls)

    health = rate_limits.health(accounts.named("browsers"))
    assert (health.breaker_open, health.throttled) == (False, False)
    assert bool(health.failed) == (fault != "throttle")
    sandbox.switch("webpush", fault="none")
    workers.skip_waits()
    assert outcomes(workers.finish(api, sent)) == [("push", "sent", None)]


def test_the_keys_are_shown_nowhere_and_erased_with_the_person(api, workers, sandbox):
    subscription = sandbox.subscription("ana")
    user = subscribe(api, subscription)
    workers.finish(api, api.notify(user, api.define()))
    staff, person = staff_client(), recipients.get(user["userId"])
    page = staff.get(f"/admin/notifier/recipient/{person.pk}/change/")
    address = person.addresses.get(platform="webpush")
    record = staff.get(f"/admin/notifier/address/{address.pk}/change/")
    export = staff.post(f"/admin/notifier/recipient/{person.pk}/export/")
    answer = api.request("GET", f"/users/{user['userId']}")

    assert "Browser at push.localhost …push/ana" in text_of(page)
    assert "Keys" not in text_of(record)
    keys = push_subscriptions.parse(subscription).keys
    for shown in (response.getvalue().decode() for response in (page, record, export, answer)):
        assert subscription["endpoint"] in shown
        for secret in (*subscription["keys"].values(), keys.hex(), b64encode(keys).decode()):
            assert secret not in shown
    api.call("DELETE", f"/users/{user['userId']}")
    assert not Address.objects.exists()


def test_an_import_replaces_keys_and_keeps_them_when_a_device_moves(api, workers, sandbox):
    current = sandbox.subscription("ana")
    import_devices(api, ana=device(current | {"keys": sandbox.subscription("bo")["keys"]}))
    import_devices(api, ana=device(current))
    import_devices(api, bo={"token": current["endpoint"]})

    assert tokens_of(api, "ana") == []
    sent = workers.finish(api, api.notify({"userId": "bo"}, api.define()))
    assert [(d["provider"], d["status"]) for d in sent["deliveries"]] == [("browsers", "sent")]


def test_an_import_guards_hosts_and_quotes_no_keys(api, sandbox):
    good = sandbox.subscription("ana")
    report = import_devices(
        api,
        ana=device({"keys": good["keys"], "endpoint": "https://127.0.0.1/x"}),
        bo={"platform": "webpush", "token": good["endpoint"]},
    )
    csv = f"userId,pushToken,pushPlatform\ncy,{good['endpoint']},webpush\n"
    by_token = api.call("POST", "/users/import", raw=csv, content_type="text/csv")

    assert "not an allowed push service" in report["refused"][0]["error"]
    assert good["keys"]["p256dh"] not in json.dumps(report)
    assert "it has no subscription" in json.dumps(report)
    assert "Give its subscription" in by_token["refused"][0]["error"]
    assert not recipients.devices().exists()
