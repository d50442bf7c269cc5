"""Reads how staff log in: by password, by single sign-on, or either."""

import os
from typing import NamedTuple
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

from config.environment import at_least, flag, optional, url
from notifier.sign_on.options import SUPERUSER, SignOnOptions, parse_grants

_NEEDED = [
    "NOTIFIER_OIDC_ISSUER",
    "NOTIFIER_OIDC_CLIENT_ID",
    "NOTIFIER_OIDC_CLIENT_SECRET",
    "NOTIFIER_OIDC_GROUPS",
]


class Logins(NamedTuple):
    sign_on: SignOnOptions | None
    passwords: bool
    backends: list[str]


def read_logins() -> Logins:
    sign_on, passwords = _sign_on(), optional("NOTIFIER_PASSWORD_LOGIN", True, flag)
    if not passwords and not sign_on:
        raise ImproperlyConfigured(
            "NOTIFIER_PASSWORD_LOGIN is off and single sign-on is not set up, so nobody could "
            "log in. See docs/admin.md."
        )
    if not passwords and sign_on and SUPERUSER not in sign_on.granted_groups:
        raise ImproperlyConfigured(
            "NOTIFIER_PASSWORD_LOGIN is off and NOTIFIER_OIDC_GROUPS names no superusers, so "
            f"nobody could manage staff. Add {SUPERUSER}=GROUP to it."
        )
    # A session names the backend that began it, and ends when that is no longer listed.
    backends = {
        "django.contrib.auth.backends.ModelBackend": passwords,
        "notifier.sign_on.backend.SignOnBackend": sign_on,
    }
    return Logins(sign_on, passwords, [path for path, is_on in backends.items() if is_on])


def _sign_on() -> SignOnOptions | None:
    missing = [name for name in _NEEDED if not os.environ.get(name)]
    if missing == _NEEDED:
        return None
    if missing:
        raise ImproperlyConfigured(f"{' and '.join(missing)} must be set too, for single sign-on.")
    issuer = url("NOTIFIER_OIDC_ISSUER", "https", "http").rstrip("/")
    if issuer.startswith("http:") and urlsplit(issuer).hostname not in ("127.0.0.1", "localhost"):
        raise ImproperlyConfigured(
            "NOTIFIER_OIDC_ISSUER must start with https://, unless it is on this machine."
        )
    scopes = optional("NOTIFIER_OIDC_SCOPES", "profile email", str).replace(",", " ").split()
    return SignOnOptions(
        issuer=issuer,
        client_id=os.environ["NOTIFIER_OIDC_CLIENT_ID"],
        client_secret=os.environ["NOTIFIER_OIDC_CLIENT_SECRET"],
        scopes=" ".join(dict.fromkeys(["openid", *scopes])),
        groups_claim=optional("NOTIFIER_OIDC_GROUPS_CLAIM", "groups", str),
        grants=optional("NOTIFIER_OIDC_GROUPS", [], parse_grants),
        session_minutes=optional("NOTIFIER_OIDC_SESSION_MINUTES", 240, at_least(1)),
    )
