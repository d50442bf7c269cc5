"""Sends chunks."""

import time
from datetime import datetime
from functools import partial
from itertools import islice

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from notifier.codes import Channel, ChunkState
from notifier.fanout import audiences, counts, pacing, release
from notifier.fanout.planning import CHUNK_SIZE
from notifier.models import Chunk, Fanout
from notifier.sending.dispatch import Dispatch, holding
from notifier.sending.prepare import Preparation
from notifier.sending.work import Batch, Target
from notifier.sql import Statements

SQL = Statements("fanout")

# How long a task keeps its worker.
SLICE_SECONDS = 2.0


def send(chunk_id: int) -> None:
    """Sends a chunk, and goes on with whichever are released next while its slice lasts."""
    deadline = time.monotonic() + SLICE_SECONDS
    next_chunk: int | None = chunk_id
    while next_chunk and (queue := _send_one(next_chunk, deadline)):
        time_left = deadline - time.monotonic() > SLICE_SECONDS / 10
        next_chunk = release.release(queue, keep_one=time_left)


def _send_one(chunk_id: int, deadline: float) -> str | None:
    """Returns the chunk's queue, or None if another worker has had it."""
    started, seconds = time.monotonic(), settings.NOTIFIER_LEASE_SECONDS
    rows = SQL.rows("start_chunk", chunk=chunk_id, seconds=seconds)
    if not rows:
        return None
    lease, fanout_id, after, through, untouched = rows[0]
    related = ("notification__type", "notification__wording")
    fanout = Fanout.objects.select_related(*related).get(pk=fanout_id)
    batch = Batch(lease, Channel(fanout.channel), held_until=started + seconds, in_chunk=True)
    with holding(batch):
        audience = audiences.of(fanout)
        keys = audience.keys(after, through, 2 * CHUNK_SIZE)
        if len(keys) == 2 * CHUNK_SIZE:
            # It has grown since it was planned.
            keys = keys[:CHUNK_SIZE]
            SQL.run("split_chunk", chunk=chunk_id, lease=lease, at=keys[-1], size=CHUNK_SIZE)
        facts = audience.facts(keys)
        targets = [
            Target(batch, fanout.notification, key, facts[key], fanout_id, chunk_id)
            for key in keys
            if key in facts
        ]
        again_at = None
        if targets:
            members = [target.recipient for target in targets]
            SQL.run("note_members", chunk=chunk_id, lease=lease, members=members)
            _send_to(targets, fanout, untouched, deadline)
            again_at = min((t.again_at for t in targets if t.again_at), default=None)
        SQL.run("free_worker", chunk=chunk_id, lease=lease)
        batch.on_close = partial(_close, chunk_id, fanout, again_at)
    return fanout.queue


def _send_to(targets: list[Target], fanout: Fanout, untouched: bool, deadline: float) -> None:
    preparation = Preparation(targets, untouched=untouched)
    ready = ((target, its) for target in targets if (its := preparation.attempts(target)))
    dispatch = Dispatch(targets[0].batch, deadline)
    share = pacing.take(fanout, len(targets))
    unused = share.people
    # Those whose account is shut give their places up, or they would fill the share every time.
    while taken := list(islice(ready, unused)):
        dispatch.run([target for target, _ in taken], [each for _, its in taken for each in its])
        unused -= sum(not target.again_at for target, _ in taken)
        if not dispatch.met_shut_account or time.monotonic() > deadline:
            break
    for target, _ in islice(ready, 1):
        target.put_off(timezone.now())
    pacing.give_back(fanout, share, unused)
    if dispatch.met_shut_account and not dispatch.progressed:
        # Or an outage would have every chunk loaded and put back, as fast as the workers can.
        pacing.rest(fanout)


def _close(chunk_id: int, fanout: Fanout, again_at: datetime | None) -> None:
    state = ChunkState.WAITING if again_at else ChunkState.DONE
    chunk = Chunk.objects.filter(pk=chunk_id)
    if again_at and again_at > timezone.now():
        chunk.update(state=state, lease_id=None, not_before=again_at)
    else:
        chunk.update(state=state, lease_id=None)
        if again_at:
            transaction.on_commit(lambda: release.release(fanout.queue), robust=True)
    counts.recount(chunk_id, fanout.notification)
