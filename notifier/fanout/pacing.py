"""Works out how many people a fan-out may send to now.

`paced_until` is the time up to which it has used its pace. Each slice moves it on.
"""

import math
import random
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db import transaction
from django.db.models import F
from django.db.models.functions import Greatest
from django.utils import timezone

from notifier.models import Chunk, Fanout
from notifier.notifications import audiences
from notifier.sending.work import Target

# Ticks come once a second. A slice starts when the pace is about to catch up, takes what is due
# before the next tick, and may make up for a tick that came late.
RELEASE_AHEAD_SECONDS = 0.5
_TAKE_AHEAD = timedelta(seconds=1)
_CATCH_UP = timedelta(seconds=0.5)

# A turn loads a whole chunk to send to a few, so a sample is drawn from at most this many people.
_MOST_LOADED = 500_000


class Share(NamedTuple):
    people: int
    seconds_each: float


def pace(fanout: Fanout, moment: datetime) -> float | None:
    """Return the people a second from this moment on, or None for as fast as the accounts allow."""
    limits = [fanout.rate] if fanout.rate else []
    if fanout.window_seconds and fanout.planned_size > audiences.for_fanout(fanout).unspread_up_to:
        seconds_left = fanout.window_seconds - (moment - fanout.starts_at).total_seconds()
        if seconds_left > 0:
            limits.append(max(fanout.planned_size - fanout.issued, 1) / seconds_left)
    return min(limits, default=None)


def take(fanout: Fanout, wanted: int) -> Share:
    if not _is_limited(fanout):
        return Share(wanted, 0)
    with transaction.atomic():
        fanout.refresh_from_db(
            fields=["paced_until", "issued", "budget", "planned_size", "rate"],
            from_queryset=Fanout.objects.select_for_update(no_key=True),
        )
        now = timezone.now()
        start = max(fanout.paced_until, now - _CATCH_UP if fanout.issued else now)
        people = wanted if fanout.budget is None else max(0, min(wanted, fanout.budget))
        if per_second := pace(fanout, start):
            seconds = (now + _TAKE_AHEAD - start).total_seconds()
            people = min(people, max(1, round(seconds * per_second)) if seconds > 0 else 0)
        share = Share(people, 1 / per_second if per_second else 0)
        Fanout.objects.filter(pk=fanout.pk).update(
            paced_until=start + timedelta(seconds=people * share.seconds_each),
            issued=F("issued") + people,
            budget=F("budget") - people,
        )
    return share


def give_back(fanout: Fanout, share: Share, unused: int) -> None:
    if unused and _is_limited(fanout):
        Fanout.objects.filter(pk=fanout.pk).update(
            paced_until=F("paced_until") - timedelta(seconds=unused * share.seconds_each),
            issued=F("issued") - unused,
            budget=F("budget") + unused,
        )


def rest(fanout: Fanout) -> None:
    """Hold back the fan-out's chunks until the next tick."""
    until = timezone.now() + timedelta(seconds=RELEASE_AHEAD_SECONDS + 0.5)
    Fanout.objects.filter(pk=fanout.pk).update(paced_until=Greatest("paced_until", until))


def _is_limited(fanout: Fanout) -> bool:
    return bool(fanout.rate or fanout.window_seconds or fanout.budget is not None)


def shuffle(fanout: Fanout, chunks: Sequence[Chunk]) -> None:
    """Put chunks in a random order.

    They are released by `not_before`, and any past time means now.
    """
    for chunk in chunks:
        chunk.not_before = fanout.starts_at - timedelta(seconds=random.random())


def sample_turn(fanout: Fanout, targets: list[Target], tried: int) -> int:
    """Shuffle a chunk's people, and return how many of them get their turn now.

    `tried` of them have had theirs. The order is the same each time, so a turn that was cut short
    goes on where it stopped.
    """
    targets.sort(key=lambda target: hash((target.recipient, fanout.pk, target.recipient)))
    whole_budget = (fanout.budget or 0) + fanout.issued
    drawn_from = max(1, min(fanout.planned_size, _MOST_LOADED))
    turn = min(len(targets), max(1, math.ceil(len(targets) * whole_budget / drawn_from)))
    return turn - tried % turn
