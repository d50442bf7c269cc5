"""Spends a fan-out's budget on a fair sample of its audience, instead of on the lowest ids.

Its chunks take turns in a random order, and each turn goes to a few people picked at random.
"""

import math
import random
from collections.abc import Sequence
from datetime import timedelta

from notifier.models import Chunk, Fanout
from notifier.sending.work import Target

# A turn loads a whole chunk to send to a few, so a sample is drawn from at most this many people.
_MOST_LOADED = 500_000


def shuffle(fanout: Fanout, chunks: Sequence[Chunk]) -> None:
    """Chunks are released by `not_before`, and any time in the past means now."""
    for chunk in chunks:
        chunk.not_before = fanout.starts_at - timedelta(seconds=random.random())


def draw(fanout: Fanout, targets: list[Target]) -> int:
    """Puts a chunk's people in a random order, and returns how many of them this turn is for."""
    random.shuffle(targets)
    whole_budget = (fanout.budget or 0) + fanout.issued
    drawn_from = max(1, min(fanout.planned_size, _MOST_LOADED))
    return min(len(targets), max(1, math.ceil(len(targets) * whole_budget / drawn_from)))
