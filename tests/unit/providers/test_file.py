import pytest
from django.core.exceptions import ImproperlyConfigured


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"kind": "pigeon"}, "`kind` must be one of"),
        ({"rate": 0}, "`rate` must be a number above zero"),
        ({"reserve": 1}, "`reserve` is a share"),
        ({"priorities": ["urgent"]}, "`priorities` must list"),
        ({"base_url": "http://[oops"}, "`base_url` must be an http"),
        ({"auth_token": "env:NOT_SET_ANYWHERE"}, "variable NOT_SET_ANYWHERE"),
        ({"countries": ["env:NOT_SET_ANYWHERE"]}, "variable NOT_SET_ANYWHERE"),
        ({"countries": ["IN", "UK"]}, "`countries` has UK, which is not"),
        ({"countries": 91}, "`countries` must be a list"),
        ({"extra.to": "+12025550199"}, "`extra.to` is a field that Notifier sets"),
        ({"extra.Tags": ["a"]}, "`extra.Tags` must be text"),
        ({"api_key": "SK1"}, "`api_secret` is missing"),
        ({"api_secret": "secret"}, "`api_key` is missing"),
        ({"sendr": "x"}, "`sendr` is not an option"),
    ],
)
def test_a_mistake_names_its_account_and_option(adapter, options, complaint):
    with pytest.raises(ImproperlyConfigured, match=rf"\[sms-main\].*{complaint}"):
        adapter("sms-main", **options)


def test_a_number_may_come_from_the_environment(adapter, monkeypatch):
    monkeypatch.setenv("CONNECTIONS", "3")

    assert adapter("mail", connections="env:CONNECTIONS").concurrency == 3


@pytest.mark.parametrize("name", ["android", "ios", "sms-main", "sms-backup", "mail"])
def test_a_long_timeout_is_not_cut_short(adapter, name):
    assert adapter(name, timeout=100).longest_call_seconds > 100


@pytest.mark.parametrize(
    ("kind", "complaint"),
    [
        ("acme", "must be one of"),
        ("acme.sms:Provider", "cannot be loaded: No module named 'acme'"),
        ("notifier.providers.twilio:Nothing", "cannot be loaded"),
        ("json:loads", "is no BaseProvider"),
        ("notifier.providers.base:BaseProvider", "is no BaseProvider"),
    ],
)
def test_an_adapter_that_cannot_be_used_is_named_with_its_section(adapter, kind, complaint):
    with pytest.raises(ImproperlyConfigured, match=rf"\[vendor\]: `kind` .*{complaint}"):
        adapter("vendor", kind=kind, rate=1)
