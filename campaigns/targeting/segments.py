"""Finds saved segments, and copies them for a campaign."""

from collections.abc import Sequence
from typing import TypedDict

from campaigns.models import Segment
from campaigns.targeting.conditions import Condition
from notifier.errors import NotFound, Refusal
from notifier.sql import Statements

SQL = Statements(__file__)


class SegmentCopy(TypedDict):
    key: str
    conditions: list[Condition]
    excluded: bool


def get(key: str) -> Segment:
    if found := Segment.objects.filter(key=key).first():
        return found
    raise NotFound("unknown_segment", "No segment has this id.", field="segmentId")


def copies(key: str | None, excluded_keys: Sequence[str]) -> list[SegmentCopy]:
    included = [_copy(key, excluded=False)] if key else []
    return included + [_copy(each, excluded=True) for each in excluded_keys]


def _copy(key: str, *, excluded: bool) -> SegmentCopy:
    if found := Segment.objects.filter(key=key).first():
        return SegmentCopy(key=key, conditions=found.conditions, excluded=excluded)
    field = "audience.excludeSegmentIds" if excluded else "audience.segmentId"
    raise Refusal("unknown_segment", f"No segment has the id {key}.", field=field)


def hold() -> None:
    """Keep segments as they are until the transaction ends. Call it before locking a campaign."""
    SQL.run("hold")


def lock() -> None:
    """Wait for whoever is copying or changing a segment, so that a change misses no campaign."""
    SQL.run("lock")
