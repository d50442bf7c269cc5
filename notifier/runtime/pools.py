"""The queues, and the pool of workers that does each one's work."""

from typing import NamedTuple

from django.core.exceptions import ImproperlyConfigured

from notifier import channels
from notifier.channels.spec import Pool
from notifier.codes import Channel, Priority
from notifier.providers import file

CONTROL = "control"
HOUSEKEEPING = "housekeeping"

POOLS = {
    **{
        f"{priority.code}.{spec.channel.code}": spec.pools[priority]
        for priority in Priority
        for spec in channels.ALL
        if priority in spec.pools
    },
    CONTROL: Pool(1, threads=12),
    # Its tasks wait for minutes on callers' servers. Threads start only as they are needed.
    HOUSEKEEPING: Pool(1, niceness=10, threads=1000),
}

# What `notifier worker` can run together. Each pool is in one of the priorities' groups.
GROUPS = {
    "critical": [name for name in POOLS if name.startswith("critical.")],
    "transactional": [name for name in POOLS if name.startswith(("transactional.", CONTROL))],
    "bulk": [name for name in POOLS if name.startswith(("bulk.", HOUSEKEEPING))],
    "all": list(POOLS),
}


class Queue(NamedTuple):
    """A queue of pending rows and fan-outs."""

    priority: Priority
    channel: Channel

    @property
    def pool(self) -> str:
        """Return the name of the pool that does this queue's work.

        A channel without an account calls no provider: it writes to the inbox, or records why a
        message fails. Any worker can do that, so it borrows the first channel's that has pools.
        """
        running = _channels_with_pools()
        return queue_for(self.priority, self.channel if self.channel in running else running[0])


def queue_for(priority: int, channel: int) -> str:
    """Return the name of the queue for this priority and channel."""
    spec = channels.spec_for(channel)
    # The inbox's work must not occupy the workers that carry codes.
    if priority == Priority.CRITICAL and not spec.pools:
        priority = Priority.TRANSACTIONAL
    return f"{Priority(priority).code}.{spec.channel.code}"


def pool_for(priority: int, channel: int) -> str:
    """Return the name of the pool whose workers send this priority and channel."""
    return QUEUES[queue_for(priority, channel)].pool


def queues_of(pool: str) -> list[str]:
    """Return the queues whose work a pool does."""
    return [name for name, queue in QUEUES.items() if queue.pool == pool]


def needed(group: str = "all") -> list[str]:
    """Return a group's pools that must run, given the accounts in the providers file."""
    return [name for name in GROUPS[group] if name not in QUEUES or QUEUES[name].pool == name]


def _channels_with_pools() -> list[Channel]:
    """Return the channels that have an account, or else the first, since some pools must run."""
    try:
        with_account = {account.provider.channel for account in file.configured()}
    except ImproperlyConfigured:
        # Only the doctor runs with a wrong file, and it reports that itself.
        with_account = set()
    able = channels.WITH_PROVIDER
    return [channel for channel in able if channel in with_account] or able[:1]


QUEUES = {
    queue_for(priority, spec.channel): Queue(priority, spec.channel)
    for priority in Priority
    for spec in channels.ALL
    if priority != Priority.CRITICAL or spec.pools
}
# The queues that have a pool of their own while their channel has an account.
SENDING_QUEUES = {name: queue for name, queue in QUEUES.items() if name in POOLS}
