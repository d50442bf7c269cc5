"""Cuts a fan-out's key space into chunks, a bounded step at a time."""

import time

from django.db import transaction
from django.db.models import F, Max, Min

from notifier.codes import ChunkState
from notifier.fanout import pacing, release
from notifier.models import Chunk, Fanout, Recipient
from notifier.notifications import audiences
from notifier.runtime import waking
from notifier.runtime.pools import CONTROL
from notifier.sql import Statements

SQL = Statements(__file__)

CHUNK_SIZE = 1000
# The last chunk has no upper end, so it also holds people who sign up after the planning.
LAST_KEY = 2**63 - 1
_KEYS_PER_QUERY = 100_000
_STEP_SECONDS = 0.25


@transaction.atomic
def plan(fanout_id: int) -> None:
    if not SQL.column("try_lock_planning", fanout=fanout_id)[0]:
        return
    fanout = (
        Fanout.objects.select_related("notification").filter(pk=fanout_id, planned=False).first()
    )
    if fanout is not None:
        _save(fanout, _cut(fanout))


def plan_first_chunk(fanout: Fanout) -> None:
    """Plan one chunk with one query, in the transaction that creates the fan-out."""
    keys = audiences.for_fanout(fanout).keys(0, LAST_KEY, CHUNK_SIZE + 1)
    through = keys[CHUNK_SIZE - 1] if len(keys) > CHUNK_SIZE else LAST_KEY
    size, state = min(len(keys), CHUNK_SIZE), ChunkState.WAITING if keys else ChunkState.DONE
    _save(fanout, [Chunk(fanout=fanout, after=0, through=through, size=size, state=state)])


def _save(fanout: Fanout, chunks: list[Chunk]) -> None:
    if fanout.budget is not None:
        pacing.shuffle(fanout, chunks)
    Chunk.objects.bulk_create(chunks)
    planned = chunks[-1].through == LAST_KEY
    Fanout.objects.filter(pk=fanout.pk).update(
        planned=planned,
        planned_through=chunks[-1].through,
        planned_size=F("planned_size") + sum(chunk.size for chunk in chunks),
    )
    if not planned:
        waking.publish("notifier.plan", fanout.pk, queue=CONTROL)
    transaction.on_commit(lambda: release.release(fanout.queue))


def resume_planning() -> None:
    for fanout_id in Fanout.objects.filter(closed_at=None, planned=False).values_list(
        "pk", flat=True
    ):
        waking.publish("notifier.plan", fanout_id, queue=CONTROL)


def _cut(fanout: Fanout) -> list[Chunk]:
    audience, deadline = audiences.for_fanout(fanout), time.monotonic() + _STEP_SECONDS
    highest = Recipient.objects.aggregate(id=Max("id"))["id"] or 0
    chunks, keys = [], []
    after = read_through = fanout.planned_through
    while True:
        # A restore leaves a gap of billions of ids, which must not be read step by step.
        following = Recipient.objects.filter(pk__gt=read_through).aggregate(id=Min("id"))["id"]
        start, read_through = read_through, (following or 1) - 1 + _KEYS_PER_QUERY
        if not following or read_through >= highest:
            read_through = LAST_KEY
        keys += audience.keys(start, read_through)
        # The last keys stay behind, for the chunk that ends this step.
        cuts = keys[CHUNK_SIZE - 1 : -1 : CHUNK_SIZE]
        for through in cuts:
            chunks.append(Chunk(fanout=fanout, after=after, through=through, size=CHUNK_SIZE))
            after = through
        del keys[: len(cuts) * CHUNK_SIZE]
        if read_through == LAST_KEY or time.monotonic() > deadline:
            return [
                *chunks,
                Chunk(fanout=fanout, after=after, through=read_through, size=len(keys)),
            ]
