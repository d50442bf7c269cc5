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
    """Put chunks in a random order.

    They are released by `not_before`, and any past time means now.
    """
    for chunk in chunks:
        chunk.not_before = fanout.starts_at - timedelta(seconds=random.random())


def draw(fanout: Fanout, targets: list[Target]) -> int:
    """Shuffle a chunk's people, and return how many of them get their turn now."""
    random.shuffle(targets)
    whole_budget = (fanout.budget or 0) + fanout.issued
    drawn_from = max(1, min(fanout.planned_size, _MOST_LOADED))
    return min(len(targets), max(1, math.ceil(len(targets) * whole_budget / drawn_from)))
