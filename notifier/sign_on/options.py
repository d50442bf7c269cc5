"""The NOTIFIER_OIDC_* settings. Django's settings import this, so it uses no models."""

from dataclasses import dataclass, field

from django.conf import settings

# Stands where a group's name would, for those who may do everything.
SUPERUSER = "superuser"


@dataclass(frozen=True)
class SignOnOptions:
    issuer: str
    client_id: str
    client_secret: str = field(repr=False)
    scopes: str
    groups_claim: str
    # Each is a group of Notifier's, and a group at the provider whose members get it.
    grants: list[tuple[str, str]]
    session_minutes: int

    @property
    def granted_groups(self) -> set[str]:
        return {ours for ours, _ in self.grants}


def current() -> SignOnOptions:
    assert settings.NOTIFIER_OIDC, "Single sign-on is not set up."
    return settings.NOTIFIER_OIDC


def parse_grants(text: str) -> list[tuple[str, str]]:
    """Parse the groups setting.

    It is split at semicolons, since a group's name may hold commas and `=`.
    """
    grants = []
    for entry in text.strip("; ").split(";"):
        ours, _, theirs = map(str.strip, entry.partition("="))
        if not ours or not theirs:
            raise ValueError("write it like Support=helpdesk;On-call=sre;superuser=it-admins")
        grants.append((ours, theirs))
    return grants
