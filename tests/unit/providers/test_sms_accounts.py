"""What SMS accounts can be set to do, and what their answers say about the account."""

import pytest
from django.core.exceptions import ImproperlyConfigured

from notifier.providers import file
from notifier.sandbox.credentials import ACCOUNT_SID, API_KEY, SENDER
from tests.harness.providers import write_providers
from tests.unit.providers.test_twilio import signed


@pytest.fixture
def account(sandbox):
    def read(name, public_url="https://example.com", **options):
        accounts = file.read(write_providers(sandbox, {name: options}), public_url)
        return next(account for account in accounts if account.name == name)

    return read


def test_countries_are_read_from_a_list_or_a_text(account):
    assert account("sms-main", countries=["in", "GB"]).countries == {"IN", "GB"}
    assert account("sms-backup", countries="IN, GB").countries == {"IN", "GB"}
    assert account("sms-main").countries == set()
    with pytest.raises(ImproperlyConfigured, match="is empty"):
        account("sms-main", countries=[])


def test_only_an_sms_account_has_countries(account):
    with pytest.raises(ImproperlyConfigured, match="`countries` is not an option"):
        account("mail", countries=["IN"])


def test_a_templates_fields_go_over_the_accounts_but_not_over_the_number(adapter, send, sandbox):
    provider = adapter("sms-backup", **{"extra.entity-id": 1101, "extra.content-id": "any"})
    own = {"content-id": "1107", "to": "12025550199", "API_KEY": "other"}
    send(provider, parts={"options": {"vonage": own, "twilio": {"RiskCheck": "disable"}}})

    [text] = sandbox.messages("+12025550143")
    assert (text["payload"]["entity-id"], text["payload"]["content-id"]) == ("1101", "1107")
    assert not {"API_KEY", "RiskCheck"} & text["payload"].keys()


def test_twilio_takes_extra_fields_too(adapter, send, sandbox):
    provider = adapter("sms-main", **{"extra.SmartEncoded": True})
    send(provider, parts={"options": {"twilio": {"RiskCheck": "disable", "Body": "Other"}}})

    [text] = sandbox.messages()
    assert (text["payload"]["SmartEncoded"], text["payload"]["RiskCheck"]) == ("true", "disable")
    assert text["body"] != "Other"


def test_twilio_signs_in_with_an_api_key(account, send, sandbox):
    key = {"api_key": API_KEY, "api_secret": sandbox.credentials.api_secret}
    with_token = account("sms-main", **key, auth_token="only for webhooks")
    alone = account("sms-main", **key, auth_token="")

    assert [send(each.provider).result for each in (with_token, alone)] == ["accepted"] * 2
    assert ["StatusCallback" in text["payload"] for text in sandbox.messages()] == [True, False]
    assert (with_token.receipts, with_token.warnings, alone.receipts) == (True, (), False)
    assert "Add `auth_token`" in alone.warnings[0]
    assert (
        send(account("sms-main", **key | {"api_secret": "no"}).provider).result == "misconfigured"
    )


@pytest.mark.parametrize("name", ["sms-main", "sms-backup"])
@pytest.mark.parametrize(
    "public_url", ["http://127.0.0.1:8000", "http://localhost", "http://[::1]"]
)
def test_a_real_provider_is_not_asked_to_call_a_loopback_address(account, name, public_url):
    # Reading the file opens no connection, and nothing is sent by this account.
    real = account(name, public_url, base_url="https://provider.invalid")
    standin = account(name, public_url)

    assert not real.receipts
    assert "asks for no receipts" in real.warnings[0]
    assert (standin.receipts, standin.warnings) == (True, ())


@pytest.mark.parametrize(
    ("name", "number", "local"),
    [
        ("sms-main", "+15005550010", False),
        ("sms-backup", "+15005550010", False),
        ("sms-main", "+15005550002", True),
        ("sms-main", "+15005550003", True),
    ],
)
def test_a_decline_says_whether_it_is_the_destinations_alone(adapter, send, name, number, local):
    outcome = send(adapter(name), number)

    assert (outcome.result, outcome.local) == ("declined", local)


def test_vonages_internal_error_does_not_prove_a_refusal(adapter, send, server):
    server.answer(200, {"messages": [{"status": "5"}]})

    assert send(adapter("sms-backup", base_url=server.url)).maybe_taken


@pytest.mark.parametrize(
    ("code", "report"),
    [
        ("30001", "throttled"),
        *((code, "declined") for code in ("21661", "21701", "21703", "21704", "30002", "30034")),
        ("30003", "undelivered"),
    ],
)
def test_a_text_that_twilio_took_and_dropped(adapter, code, report):
    form = {"AccountSid": ACCOUNT_SID, "From": SENDER, "MessageStatus": "failed", "ErrorCode": code}
    [receipt] = adapter("sms-main", auth_token="token").read_webhook(signed(form))

    assert (receipt.report, receipt.detail) == (report, f"failed {code}")
