"""The queues and their workers. The local stack and the Compose file follow this table."""

from dataclasses import dataclass
from typing import NamedTuple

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
    return f"{Priority(priority).code}.{Channel(channel).code}"


SENDING_QUEUES = {
    queue_for(priority, channel): Lane(priority, channel)
    for priority in Priority
    for channel in Channel
}
