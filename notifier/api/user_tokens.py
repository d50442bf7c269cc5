"""Issues and checks the tokens that open `/me` for one person. They are signed, and not stored."""

import time
from datetime import UTC, datetime
from typing import NamedTuple

from django.core.signing import BadSignature, Signer

from notifier.api import api_keys
from notifier.models import ApiKey, Recipient, Scope

_PREFIX = "nu_"


class UserToken(NamedTuple):
    # Not the user id, which somebody else may be given after an erasure.
    recipient: int
    key: int
    expires: int

    @property
    def expires_at(self) -> datetime:
        return datetime.fromtimestamp(self.expires, UTC)

    @property
    def seconds_left(self) -> float:
        return self.expires - time.time()

    def sign(self) -> str:
        return _PREFIX + _signer().sign("-".join(map(str, self)))


def issue(recipient: Recipient, key: ApiKey, seconds: int) -> UserToken:
    return UserToken(recipient.pk, key.pk, round(time.time()) + seconds)


def read(text: str) -> UserToken | None:
    """Return a token that is genuine and has not expired. Its key and person may have gone."""
    try:
        token = UserToken(*map(int, _signer().unsign(text.removeprefix(_PREFIX)).split("-")))
    except BadSignature:
        return None
    return token if token.seconds_left > 0 else None


def issuing_keys(*, check_now: bool = False) -> dict[int, ApiKey]:
    """Return the keys whose tokens hold, by id."""
    return {key.pk: key for key in api_keys.live(check_now=check_now) if Scope.USERS in key.scopes}


def _signer() -> Signer:
    return Signer(salt="user-token", sep=".")
