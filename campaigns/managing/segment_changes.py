"""Saves and deletes segments. A change is an edit of each campaign that has not begun to send."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import QuerySet

from campaigns.managing import editing
from campaigns.models import Campaign, Segment, State
from campaigns.targeting import segments
from campaigns.targeting.conditions import Condition
from notifier.errors import Conflict, Forbidden, Refusal

_MOST_NAMED = 10


def followers(key: str) -> QuerySet[Campaign]:
    """Return the campaigns that a change would reach. The others keep the copy that they have."""
    waiting = Campaign.objects.filter(launched_at=None, ended_at=None)
    return waiting.filter(segments__contains=[{"key": key}]).order_by("pk")


@transaction.atomic
def save(key: str, filter: Sequence[Condition], *, author: str, may_run: bool = True) -> Segment:
    segments.lock()
    segment = Segment.objects.filter(key=key).first() or Segment(key=key)
    if segment.conditions == list(filter):
        return segment
    segment.conditions = list(filter)
    segment.save()
    for pk in followers(key).values_list("pk", flat=True):
        # It may have begun since, or have been a run that its series has just taken back.
        if campaign := followers(key).select_for_update(no_key=True).filter(pk=pk).first():
            _pass_on(campaign, key, author, may_run)
    return segment


def _pass_on(campaign: Campaign, key: str, author: str, may_run: bool) -> None:
    if campaign.state != State.DRAFT and not may_run:
        detail = f"“{campaign}” has been started, so only those who run campaigns may change this."
        raise Forbidden("segment_in_use", detail)
    try:
        editing.follow_segment(campaign, key, author)
    except Refusal as refusal:
        detail = f"The campaign “{campaign}” could not go with this change. {refusal.detail}"
        raise Conflict("segment_in_use", detail, field="filter") from None


def check_unused(key: str) -> None:
    if names := ", ".join(f"“{campaign}”" for campaign in followers(key)[:_MOST_NAMED]):
        raise Conflict("segment_in_use", f"Campaigns that are still to go use it: {names}.")


@transaction.atomic
def delete(key: str) -> None:
    segments.lock()
    segment = segments.get(key)
    check_unused(key)
    segment.delete()
