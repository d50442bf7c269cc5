import re
from pathlib import Path

import pytest
from django.conf import global_settings
from django.core.exceptions import ImproperlyConfigured

from config import login_settings

SIGN_ON = {
    "NOTIFIER_OIDC_ISSUER": "https://login.example/",
    "NOTIFIER_OIDC_CLIENT_ID": "notifier",
    "NOTIFIER_OIDC_CLIENT_SECRET": "hush",
    "NOTIFIER_OIDC_GROUPS": "Support = help desk; On-call=cn=sre,ou=groups;",
}
NO_PASSWORDS = {"NOTIFIER_PASSWORD_LOGIN": "false"}


@pytest.fixture
def read(monkeypatch):
    def read(environment):
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        return login_settings.read_logins()

    return read


def test_without_settings_staff_have_djangos_passwords_alone(read):
    assert read({}) == (None, True, global_settings.AUTHENTICATION_BACKENDS)


def test_settings_are_read_as_people_write_them(read):
    options = read(SIGN_ON | {"NOTIFIER_OIDC_SCOPES": "email, groups"}).sign_on

    assert (options.issuer, options.scopes) == ("https://login.example", "openid email groups")
    assert options.grants == [("Support", "help desk"), ("On-call", "cn=sre,ou=groups")]
    assert "hush" not in repr(options)


@pytest.mark.parametrize(
    ("environment", "said"),
    [
        (NO_PASSWORDS, "nobody could log in"),
        (SIGN_ON | NO_PASSWORDS, "Add superuser=GROUP"),
        (SIGN_ON | {"NOTIFIER_OIDC_ISSUER": ""}, "NOTIFIER_OIDC_ISSUER must be set"),
        (SIGN_ON | {"NOTIFIER_OIDC_GROUPS": ""}, "NOTIFIER_OIDC_GROUPS must be set"),
        (SIGN_ON | {"NOTIFIER_OIDC_GROUPS": "Support"}, "write it like Support=helpdesk"),
        (SIGN_ON | {"NOTIFIER_OIDC_GROUPS": ";"}, "write it like Support=helpdesk"),
        (SIGN_ON | {"NOTIFIER_OIDC_ISSUER": "http://login.example"}, "must start with https://"),
        (SIGN_ON | {"NOTIFIER_OIDC_SESSION_MINUTES": "0"}, "1 or more"),
    ],
)
def test_settings_that_cannot_work_are_refused(read, environment, said):
    with pytest.raises(ImproperlyConfigured, match=said):
        read(environment)


def test_every_setting_is_described():
    source = Path(login_settings.__file__)
    page = (source.parents[1] / "docs/configuration.md").read_text()
    names = set(re.findall(r'"(NOTIFIER_\w+)"', source.read_text()))

    assert names > SIGN_ON.keys()
    assert [name for name in names if f"`{name}`" not in page] == []
