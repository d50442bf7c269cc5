"""The queues and their workers. The local stack and the Compose file follow this table."""

from dataclasses import dataclass
from typing import NamedTuple

from notifier import channels
from notifier.codes import Channel, Priority

CONTROL = "control"
HOUSEKEEPING = "housekeeping"


@dataclass(frozen=True)
class Pool:
    processes: int
    # Pools that run fan-outs yield the processor to those that carry codes.
    niceness: int = 0


class Lane(NamedTuple):
    priority: Priority
    channel: Channel

    @property
    def pool(self) -> str:
        return pool_for(self.priority, self.channel)


POOLS = {
    "critical.push": Pool(2),
    "critical.email": Pool(2),
    "critical.sms": Pool(2),
    "transactional.push": Pool(3, niceness=5),
    "transactional.email": Pool(2),
    "transactional.sms": Pool(2),
    "bulk.push": Pool(3, niceness=10),
    "bulk.email": Pool(3, niceness=10),
    # Its account's limit keeps it small, and a starved process would send its texts in bunches.
    "bulk.sms": Pool(3),
    CONTROL: Pool(2),
    HOUSEKEEPING: Pool(2, niceness=10),
}


def queue_for(priority: int, channel: int) -> str:
    """The queue of its pending rows."""
    return f"{_served_as(priority, channel).code}.{Channel(channel).code}"


def pool_for(priority: int, channel: int) -> str:
    """The workers. The inbox borrows those of push, and takes turns with it."""
    served_by = Channel.PUSH if channel in channels.STORED else channel
    return queue_for(_served_as(priority, channel), served_by)


def _served_as(priority: int, channel: int) -> Priority:
    """Critical workers are kept for what goes to a provider."""
    if priority == Priority.CRITICAL and channel in channels.STORED:
        return Priority.TRANSACTIONAL
    return Priority(priority)


# Every queue of pending rows, and then those that have a pool of their own.
LANES = {
    queue_for(priority, channel): Lane(priority, channel)
    for priority in Priority
    for channel in Channel
    if _served_as(priority, channel) == priority
}
SENDING_QUEUES = {queue: lane for queue, lane in LANES.items() if queue in POOLS}
