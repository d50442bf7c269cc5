"""Reads how far a broadcast has got. It is all in its fan-outs, so no tick has to keep it."""

from operator import attrgetter

from django.db.models import TextChoices

from campaigns.models import Broadcast
from notifier.codes import Channel, FanoutState
from notifier.fanout import counts


class State(TextChoices):
    RUNNING = "running"
    FINISHED = "finished"
    EXPIRED = "expired"
    CANCELLED = "cancelled"


def state(broadcast: Broadcast) -> State:
    """Return its state. It has finished only when every channel has."""
    states = {fanout.state for fanout in broadcast.notification.fanouts.all()}
    for each in (FanoutState.CANCELLED, FanoutState.RUNNING, FanoutState.EXPIRED):
        if each in states:
            return State(each.code)
    return State.FINISHED


def counts_by_channel(broadcast: Broadcast) -> dict[Channel, counts.Counts]:
    """Count its people on each channel, in the order that its type gave them."""
    fanouts = sorted(broadcast.notification.fanouts.all(), key=attrgetter("pk"))
    return {Channel(fanout.channel): counts.total([fanout.pk]) for fanout in fanouts}
