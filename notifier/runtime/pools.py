"""The queues and their workers. The local stack and the Compose file follow this table."""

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


class Queue(NamedTuple):
    """A queue of pending rows."""

    priority: Priority
    channel: Channel

    @property
    def pool(self) -> str:
        return pool_for(self.priority, self.channel)


def queue_for(priority: int, channel: int) -> str:
    """Return the name of the queue for pending rows of this priority and channel."""
    spec = channels.spec_for(channel)
    # Critical workers are kept for their own channel, so a borrower goes as transactional.
    if priority == Priority.CRITICAL and not spec.pools:
        priority = Priority.TRANSACTIONAL
    return f"{Priority(priority).code}.{spec.channel.code}"


def pool_for(priority: int, channel: int) -> str:
    """Return the name of the pool whose workers send this priority and channel."""
    queue = QUEUES[queue_for(priority, channel)]
    spec = channels.spec_for(channel)
    # Without an account a message can only fail, which any worker can record.
    if spec.borrows_pools_of and not (spec.pools and _has_account(channel)):
        return queue_for(queue.priority, spec.borrows_pools_of)
    return queue_for(queue.priority, channel)


def needed() -> list[str]:
    """Return the pools that must run, given the accounts in the providers file."""
    return [name for name in POOLS if name not in QUEUES or QUEUES[name].pool == name]


def _has_account(channel: int) -> bool:
    try:
        return any(account.provider.channel == channel for account in file.configured())
    except ImproperlyConfigured:
        # Only the doctor runs with a wrong file, and it reports that itself.
        return False


QUEUES = {
    queue_for(priority, spec.channel): Queue(priority, spec.channel)
    for priority in Priority
    for spec in channels.ALL
    if priority != Priority.CRITICAL or spec.pools
}
# The queues that have a pool of their own.
SENDING_QUEUES = {name: queue for name, queue in QUEUES.items() if name in POOLS}
