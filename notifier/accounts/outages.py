"""Finds the accounts that block messages, because they take none and have no alternative."""

import time

from redis import RedisError

from notifier import accounts
from notifier.accounts import LiveAccount, rate_limits

# No account lists it, so only those that carry any country take it.
_ANY_OTHER_COUNTRY = "ZZ"


def serving(channel: int, priority: int) -> list[LiveAccount]:
    return [
        account
        for account in accounts.current()
        if account.settings.provider.channel == channel and priority in account.settings.priorities
    ]


def blocking(channel: int, priority: int) -> list[LiveAccount]:
    unavailable = filter(is_down, serving(channel, priority))
    return [account for account in unavailable if not alternatives(account, priority)]


def alternatives(account: LiveAccount, priority: int) -> list[LiveAccount]:
    """Return the other accounts that would take this account's messages now."""
    own = account.settings
    country = min(own.countries or [_ANY_OTHER_COUNTRY])
    route = accounts.carrying(
        own.provider.channel, priority, own.provider.platform, own.app, country
    )
    return [other for other in route if other.id != account.id and not is_down(other)]


def blocked_seconds(channel: int, priority: int) -> float:
    """Return how long ago a blocking account last accepted a message, or 0 if none is blocking."""
    now = time.time()
    unavailable = blocking(channel, priority)
    return max(
        (now - rate_limits.recent_results(account).accepted_at for account in unavailable),
        default=0,
    )


def is_down(account: LiveAccount) -> bool:
    try:
        return bool(account.disabled or account.fault or rate_limits.health(account).breaker_open)
    except RedisError:
        return False
