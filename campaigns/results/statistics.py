"""Rates with their intervals, and what they allow one to say. It is arithmetic alone."""

import math
from collections.abc import Iterable, Mapping
from statistics import NormalDist
from typing import NamedTuple

# The chance of being wrong that an interval, or a sentence, may take.
RISK = 0.05
# With fewer hits than this between two groups, the normal curve is a poor guide.
FEWEST_HITS = 10


class Share(NamedTuple):
    """How many people did something, out of how many."""

    hits: int
    people: int


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def rate(share: Share, risk: float = RISK) -> Estimate | None:
    """Estimate a rate with Wilson's interval, which also holds for few people, and near 0 and 1."""
    if not share.people:
        return None
    z, people = NormalDist().inv_cdf(1 - risk / 2), share.people
    # The two counts are not taken at one instant, so the hits can be ahead.
    value = min(1.0, share.hits / people)
    centre = value + z**2 / (2 * people)
    margin = z * math.sqrt(value * (1 - value) / people + (z / (2 * people)) ** 2)
    low, high = ((centre + side * margin) / (1 + z**2 / people) for side in (-1, 1))
    return Estimate(value, min(value, max(0.0, low)), max(value, min(1.0, high)))


def difference(share: Share, other: Share, risk: float = RISK) -> Estimate | None:
    """Estimate the first rate less the second, with Newcombe's interval."""
    a, b = rate(share, risk), rate(other, risk)
    if a is None or b is None:
        return None
    value = a.value - b.value
    below = math.hypot(a.value - a.low, b.high - b.value)
    above = math.hypot(a.high - a.value, b.value - b.low)
    return Estimate(value, value - below, value + above)


def is_ahead(share: Share, other: Share, risk: float = RISK) -> bool:
    """Return whether the first rate is the higher, by more than chance explains."""
    gap = difference(share, other, risk)
    return gap is not None and gap.low > 0 and share.hits + other.hits >= FEWEST_HITS


def winner(variants: Mapping[str, Share]) -> str | None:
    """Return the variant that is ahead of every other.

    Each might be by luck, so they divide the risk.
    """
    for name, share in variants.items():
        others = [other for key, other in variants.items() if key != name]
        if others and all(is_ahead(share, other, RISK / len(variants)) for other in others):
            return name
    return None


def pooled(shares: Iterable[Share]) -> Share:
    return Share(*map(sum, zip(Share(0, 0), *shares, strict=True)))
