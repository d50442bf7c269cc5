"""Divides a notification's audience among its variants and its holdout."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from itertools import accumulate
from typing import Self

from notifier.deliveries import Delivery, groups
from notifier.models import Notification

_DRAWS = 2**32


@dataclass(frozen=True)
class Split:
    """How an audience is divided.

    A person's group follows from the seed and their id, so no row keeps it.
    """

    seed: int
    template_versions: Sequence[int]
    weights: Sequence[float]
    holdout_percent: float = 0
    # For everyone who has not had their turn, once a variant has been chosen.
    rest_template_version: int | None = None

    @classmethod
    def for_notification(cls, notification: Notification) -> Self | None:
        return cls(**notification.split) if notification.split else None

    @property
    def variants(self) -> list[int]:
        return [*self.template_versions, *filter(None, [self.rest_template_version])]

    def place(self, recipient: int, earlier: Sequence[Delivery] = ()) -> tuple[int, bool]:
        """Return a person's template version, and whether they are held out.

        `earlier` are their deliveries.
        """
        # A change to this hash would move the people of every campaign that is under way.
        digest = blake2b(b"%d:%d" % (self.seed, recipient), digest_size=8).digest()
        for_variant, for_holdout = divmod(int.from_bytes(digest), _DRAWS)
        is_held_out = for_holdout * 100 < self.holdout_percent * _DRAWS
        if self.rest_template_version and not any(map(_is_of_first_wave, earlier)):
            return self.rest_template_version, is_held_out
        return self.template_versions[bisect_right(self._bounds, for_variant)], is_held_out

    @cached_property
    def _bounds(self) -> list[float]:
        """Return the hash value at which each variant after the first begins."""
        return [_DRAWS * weight / sum(self.weights) for weight in accumulate(self.weights[:-1])]


def _is_of_first_wave(delivery: Delivery) -> bool:
    return groups.for_delivery(delivery) not in (None, groups.REST, groups.REST_HOLDOUT)
