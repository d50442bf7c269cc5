"""Estimates rates with confidence intervals, and tests whether they differ."""

import math
from collections.abc import Iterable, Mapping
from statistics import NormalDist
from typing import NamedTuple

# The significance level of every interval and comparison.
ALPHA = 0.05
# With fewer successes than this in a group, both seen and expected, the normal curve misleads.
MIN_SUCCESSES = 5


class Share(NamedTuple):
    """How many people did something, out of how many."""

    successes: int
    people: int


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def rate(share: Share, alpha: float = ALPHA) -> Estimate | None:
    """Estimate a rate with Wilson's interval, which also holds for few people, and near 0 and 1."""
    if not share.people:
        return None
    z, people = NormalDist().inv_cdf(1 - alpha / 2), share.people
    # The two counts are not taken at one instant, so the successes can be ahead.
    value = min(1.0, share.successes / people)
    centre = value + z**2 / (2 * people)
    margin = z * math.sqrt(value * (1 - value) / people + (z / (2 * people)) ** 2)
    low, high = ((centre + side * margin) / (1 + z**2 / people) for side in (-1, 1))
    return Estimate(value, min(value, max(0.0, low)), max(value, min(1.0, high)))


def difference(share: Share, other: Share, alpha: float = ALPHA) -> Estimate | None:
    """Estimate the first rate less the second, with Newcombe's interval."""
    a, b = rate(share, alpha), rate(other, alpha)
    if a is None or b is None:
        return None
    value = a.value - b.value
    below = math.hypot(a.value - a.low, b.high - b.value)
    above = math.hypot(a.high - a.value, b.value - b.low)
    return Estimate(value, value - below, value + above)


def is_ahead(share: Share, other: Share, alpha: float = ALPHA) -> bool:
    """Return whether the first rate is the higher, by more than chance explains."""
    gap = difference(share, other, alpha)
    return gap is not None and gap.low > 0 and are_comparable(share, other)


def are_comparable(*shares: Share) -> bool:
    """Return whether each group has enough successes, or would have at the common rate."""
    successes, people = pooled(shares)
    common = successes / max(1, people)
    return all(max(each.successes, common * each.people) >= MIN_SUCCESSES for each in shares)


def winner(variants: Mapping[str, Share]) -> str | None:
    """Return the variant that is ahead of every other.

    Any of them could lead by luck, so alpha is divided among them (Bonferroni's correction).
    """
    for name, share in variants.items():
        others = [other for key, other in variants.items() if key != name]
        if others and all(is_ahead(share, other, ALPHA / len(variants)) for other in others):
            return name
    return None


def pooled(shares: Iterable[Share]) -> Share:
    return Share(*map(sum, zip(Share(0, 0), *shares, strict=True)))
