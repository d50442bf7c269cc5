"""Finds the accounts that block messages, because they take none and have no alternative."""

import time

from redis import RedisError

from notifier import accounts
from notifier.accounts import LiveAccount, allowance

# No account lists it, so only those that carry any country take it.
_ANY_OTHER_COUNTRY = "ZZ"


def serving(channel: int, priority: int) -> list[LiveAccount]:
    return [
        account
        for account in accounts.current()
        if account.settings.provider.channel == channel and priority in account.settings.priorities
    ]


def holding_up(channel: int, priority: int) -> list[LiveAccount]:
    shut = filter(_is_shut, serving(channel, priority))
    return [account for account in shut if not stand_ins(account, priority)]


def stand_ins(account: LiveAccount, priority: int) -> list[LiveAccount]:
    """Return the other accounts that would take this account's messages now."""
    own = account.settings
    country = min(own.countries or [_ANY_OTHER_COUNTRY])
    route = accounts.carrying(
        own.provider.channel, priority, own.provider.platform, own.app, country
    )
    return [other for other in route if other.id != account.id and not _is_shut(other)]


def seconds(channel: int, priority: int) -> float:
    """Return how long ago a blocking account last accepted a message, or 0 if none is blocking."""
    now = time.time()
    shut = holding_up(channel, priority)
    return max((now - allowance.standing(account).accepted_at for account in shut), default=0)


def _is_shut(account: LiveAccount) -> bool:
    try:
        return bool(account.disabled or account.fault or allowance.health(account).breaker_open)
    except RedisError:
        return False
