"""Says why a send cannot go now, so that no page calls it running or on its way in silence."""

from collections.abc import Iterable

from redis import RedisError

from notifier.accounts import LiveAccount, outages
from notifier.channels import WITH_PROVIDER
from notifier.codes import Channel
from notifier.models import NotificationType
from notifier.runtime import presence
from notifier.runtime.pools import pool_for


def causes(type: NotificationType, channels: Iterable[int]) -> list[str]:
    """A sentence for each thing that is known to be in its way."""
    found = [f"The type {type.key} is paused."] if type.paused else []
    wanted = [Channel(channel) for channel in channels]
    for channel in (channel for channel in wanted if channel in WITH_PROVIDER):
        if not outages.serving(channel, type.priority):
            found.append(f"No account in the providers file carries this {channel.code} message.")
        found += map(_of_account, outages.holding_up(channel, type.priority))
    return found + _of_workers(type.priority, wanted)


def _of_account(account: LiveAccount) -> str:
    if account.disabled:
        return f"The account {account.name} is disabled."
    if account.fault:
        return f"The provider refuses the account {account.name}."
    return f"Calls to the account {account.name} keep failing."


def _of_workers(priority: int, channels: list[Channel]) -> list[str]:
    try:
        return [
            f"No worker is running for {queue}."
            for queue in dict.fromkeys(pool_for(priority, channel) for channel in channels)
            if not presence.workers(queue)
        ]
    except RedisError:
        return ["Redis does not answer."]
