"""Explains why a send cannot go now, so that no page calls it running without saying so."""

from collections.abc import Iterable

from redis import RedisError

from notifier.accounts import LiveAccount, outages
from notifier.channels import WITH_PROVIDER
from notifier.codes import Channel
from notifier.models import NotificationType
from notifier.runtime import heartbeats
from notifier.runtime.pools import pool_for


def causes(type: NotificationType, channels: Iterable[int]) -> list[str]:
    """Return a sentence for each known obstacle to sending this type on these channels."""
    found = [f"The type {type.key} is paused."] if type.paused else []
    for channel in channels:
        found += of_queue(type.priority, channel)
    return list(dict.fromkeys(found))


def of_queue(priority: int, channel: int) -> list[str]:
    found = [_of_account(account) for account in outages.blocking(channel, priority)]
    if channel in WITH_PROVIDER and not outages.serving(channel, priority):
        found.append(
            f"No account in the providers file carries this {Channel(channel).code} message."
        )
    return found + of_pool(pool_for(priority, channel))


def of_pool(pool: str) -> list[str]:
    try:
        # A Redis that has just been emptied knows of no worker, and of no tick either.
        is_missing = not heartbeats.workers(pool) and heartbeats.tick_age() is not None
    except RedisError:
        return ["Redis does not answer."]
    return [f"No worker is running for {pool}."] if is_missing else []


def _of_account(account: LiveAccount) -> str:
    if account.disabled:
        return f"The account {account.name} is disabled."
    if account.fault:
        return f"The provider refuses the account {account.name}."
    return f"Calls to the account {account.name} keep failing."
