"""The queues and their workers. The local stack and the Compose file follow this table."""

from typing import NamedTuple

from notifier import channels
from notifier.channels.spec import Pool
from notifier.codes import Channel, Priority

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
    if priority == Priority.CRITICAL and spec.borrows_pools_of:
        priority = Priority.TRANSACTIONAL
    return f"{Priority(priority).code}.{spec.channel.code}"


def pool_for(priority: int, channel: int) -> str:
    """Return the name of the pool whose workers send this priority and channel."""
    queue = QUEUES[queue_for(priority, channel)]
    return queue_for(queue.priority, channels.spec_for(channel).borrows_pools_of or channel)


QUEUES = {
    queue_for(priority, spec.channel): Queue(priority, spec.channel)
    for priority in Priority
    for spec in channels.ALL
    if priority != Priority.CRITICAL or not spec.borrows_pools_of
}
# The queues that have a pool of their own.
SENDING_QUEUES = {name: queue for name, queue in QUEUES.items() if name in POOLS}
