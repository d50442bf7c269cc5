"""Cancels the broadcasts that may have sent more than a restored database remembers.

Going on would send a second copy to everyone who was reached after the backup, and late news to
the rest. They are not paused as campaigns are, since nobody could weigh thousands one by one.
"""

from datetime import datetime

from campaigns.broadcasts import audience
from campaigns.models import Broadcast
from notifier.codes import FanoutState
from notifier.models import Fanout
from notifier.notifications import stopping

_MOST_NAMED = 20


def cancel_broadcasts(now: datetime) -> str | None:
    running = Fanout.objects.filter(
        closed_at=None, audience=audience.NAME, state=FanoutState.RUNNING
    )
    under_way = Broadcast.objects.filter(notification__in=running.values("notification"))
    ids = []
    for broadcast in under_way.select_related("notification").order_by("notification"):
        stopping.cancel(broadcast.notification)
        ids.append(broadcast.public_id)
    more = f" and {len(ids) - _MOST_NAMED:,} more" if len(ids) > _MOST_NAMED else ""
    named = ", ".join(ids[:_MOST_NAMED])
    return f"Broadcasts that were cancelled: {named}{more}." if ids else None
