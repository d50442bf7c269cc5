"""Holds a campaign to its first wave. Its fan-outs' budgets add up to what is left of that."""

from django.db.models import Exists, OuterRef, Q

from campaigns import pacing
from campaigns.models import Campaign
from notifier.codes import ChunkState
from notifier.models import Chunk, Fanout


def opening_budget(campaign: Campaign) -> int | None:
    """What its next fan-out starts with."""
    if not campaign.awaits_approval:
        return None
    return 0 if campaign.fanouts.exists() else campaign.first_wave


def share_budget(campaign: Campaign) -> None:
    """Deals what is left to the waves that can use it now."""
    if not (campaign.awaits_approval and campaign.local_time):
        return
    busy = pacing.busy_fanouts(campaign)
    unlocked = campaign.fanouts.select_for_update(no_key=True, skip_locked=True)
    held = dict(unlocked.order_by("pk").values_list("pk", "budget"))
    if not (takers := [pk for pk in held if pk in busy]):
        return
    each, odd = divmod(sum(budget or 0 for budget in held.values()), len(takers))
    shares = {pk: each + (place < odd) for place, pk in enumerate(takers)}
    for pk, budget in held.items():
        if budget != (share := shares.get(pk, 0)):
            Fanout.objects.filter(pk=pk).update(budget=share)


def is_out(campaign: Campaign) -> bool:
    if not campaign.awaits_approval:
        return False
    # A worker may yet give back what it has taken of the budget.
    in_flight = Chunk.objects.filter(
        fanout=OuterRef("pk"),
        state__in=[ChunkState.QUEUED, ChunkState.RUNNING, ChunkState.CLOSING],
    )
    return not campaign.fanouts.filter(Q(budget__gt=0) | Exists(in_flight)).exists()


def leaves_anyone(campaign: Campaign) -> bool:
    waiting = Chunk.objects.filter(fanout__in=campaign.fanouts, state=ChunkState.WAITING)
    later = campaign.waves.filter(fanout=None, expected_size__gt=0)
    return waiting.filter(size__gt=0).exists() or later.exists()


def close_empty_chunks(campaign: Campaign) -> None:
    """Without a budget no worker is given them, so the campaign would never finish."""
    planned = campaign.fanouts.filter(planned=True)
    empty = Chunk.objects.filter(fanout__in=planned, state=ChunkState.WAITING, size=0)
    empty.update(state=ChunkState.DONE)
