"""Sends chunks."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice

from django.conf import settings
from django.db import transaction
from django.db.models import F
from django.db.models.functions import Now
from django.utils import timezone

from notifier import deliveries
from notifier.codes import Channel, ChunkState
from notifier.fanout import counts, pacing, release
from notifier.fanout.planning import CHUNK_SIZE
from notifier.models import Chunk, Fanout
from notifier.notifications import audiences, loading
from notifier.sending.dispatch import Dispatch, holding
from notifier.sending.prepare import Preparation
from notifier.sending.work import Attempt, Batch, Target
from notifier.sql import Statements

SQL = Statements(__file__)

# How long a task keeps its worker.
SLICE_SECONDS = 2.0
# Tracking crashes costs two statements for each person, which one killed worker does not call for.
_LAPSES_TO_TRACK_CRASHES = 2
_CRASHES_TO_FAIL_ALL = 10


@dataclass(eq=False, kw_only=True)
class ChunkBatch(Batch):
    """The people of one chunk. It is closed as a whole, once its last call has ended."""

    chunk: int
    fanout: Fanout
    # Other chunks that tried some of its people before, and count them until they are recounted.
    overtaken: set[int] = field(default_factory=set)
    # While a sample is being drawn, a chunk that has had its turn goes to the back of the line.
    had_its_turn: bool = False

    # A fan-out that has stopped writes no rows for the millions that it never reached.
    records_stops = False
    is_one_notification = True
    # A chunk waits for a busy account, and does not try the next.
    passes_full_accounts = False

    def call_limit(self, concurrency: int) -> int:
        """Limit a chunk's calls, to leave room for this process's next single notifications."""
        return concurrency - concurrency // 4

    def claim_groups(self, attempts: Sequence[Attempt]) -> list[Sequence[Attempt]]:
        return [attempts]

    def close(self) -> None:
        if self.overtaken:
            # With its own, so that all are locked in order.
            deliveries.mark_stale({self.chunk, *self.overtaken})
        again_at = min(self.deferred.values(), default=None)
        state = ChunkState.WAITING if again_at else ChunkState.DONE
        chunk = Chunk.objects.filter(pk=self.chunk)
        if again_at and again_at > timezone.now():
            chunk.update(state=state, lease_id=None, lapses=0, not_before=again_at)
        else:
            place = Now() if self.had_its_turn else F("not_before")
            chunk.update(state=state, lease_id=None, lapses=0, not_before=place)
            if again_at:
                transaction.on_commit(lambda: release.release(self.fanout.queue), robust=True)
        counts.recount(self.chunk, self.fanout.notification)


def send(chunk_id: int) -> None:
    """Send a chunk, and then whichever are released next, until this task's time is up."""
    deadline = time.monotonic() + SLICE_SECONDS
    next_chunk: int | None = chunk_id
    while next_chunk and (queue := _send_one(next_chunk, deadline)):
        time_left = deadline - time.monotonic() > SLICE_SECONDS / 10
        next_chunk = release.release(queue, keep_one=time_left)


def _send_one(chunk_id: int, deadline: float) -> str | None:
    """Send a chunk, and return its queue's name, or None if another worker has taken it."""
    started, seconds = time.monotonic(), settings.NOTIFIER_LEASE_SECONDS
    rows = SQL.rows("start_chunk", chunk=chunk_id, seconds=seconds)
    if not rows:
        return None
    lease, fanout_id, after, through, untouched, lapses, crashed_on = rows[0]
    fanout = Fanout.objects.get(pk=fanout_id)
    [fanout.notification] = loading.load([fanout.notification_id]).values()
    batch = ChunkBatch(
        lease, Channel(fanout.channel), started + seconds, chunk=chunk_id, fanout=fanout
    )
    with holding(batch):
        audience = audiences.for_fanout(fanout)
        keys = audience.keys(after, through, 2 * CHUNK_SIZE)
        if len(keys) == 2 * CHUNK_SIZE:
            # It has grown since it was planned.
            keys = keys[:CHUNK_SIZE]
            SQL.run("split_chunk", chunk=chunk_id, lease=lease, at=keys[-1], size=CHUNK_SIZE)
        variables = audience.variables(keys)
        targets = [
            Target(batch, fanout.notification, key, variables[key], fanout_id, chunk_id)
            for key in keys
            if key in variables
        ]
        if lapses >= _LAPSES_TO_TRACK_CRASHES or crashed_on:
            targets = _with_crash_tracking(targets, crashed_on)
        if targets:
            members = [target.recipient for target in targets]
            SQL.run("note_members", chunk=chunk_id, lease=lease, members=members)
            _send_to(targets, batch, untouched, deadline)
        SQL.run("free_worker", chunk=chunk_id, lease=lease)
    return fanout.queue


def _with_crash_tracking(targets: list[Target], crashed_on: list[int]) -> list[Target]:
    """Have the lease note who is being prepared, so that a crash is blamed on that person alone."""
    # After so many crashes it is not a few people's data, and finding each would take hours.
    everyone = len(crashed_on) >= _CRASHES_TO_FAIL_ALL
    return [
        t._replace(
            has_lapsed=True, crashes=len(crashed_on) if everyone else crashed_on.count(t.recipient)
        )
        for t in targets
    ]


def _send_to(targets: list[Target], batch: ChunkBatch, untouched: bool, deadline: float) -> None:
    preparation, fanout = Preparation(targets, untouched=untouched), batch.fanout
    batch.overtaken = preparation.earlier_chunks - {batch.chunk}
    is_sample = fanout.budget is not None
    wanted = pacing.sample_turn(fanout, targets, preparation.tried) if is_sample else len(targets)
    ready = ((target, made) for target in targets if (made := preparation.attempts(target)))
    dispatch = Dispatch(batch, preparation, deadline)
    share = pacing.take(fanout, wanted)
    unused = share.people
    # Those whose circuit is open give their places up, or they would fill the share every time.
    while taken := list(islice(ready, unused)):
        dispatch.run([a for _, made in taken for a in made], is_sample)
        unused -= sum(target not in batch.deferred for target, _ in taken)
        if not dispatch.met_open_circuit or time.monotonic() > deadline:
            break
    for target, _ in islice(ready, 1):
        batch.defer(target, timezone.now())
    pacing.give_back(fanout, share, unused)
    # A turn that is cut short keeps its place, or small chunks would get as much as large ones.
    batch.had_its_turn = is_sample and (
        share.people - unused == wanted or dispatch.met_open_circuit
    )
    if dispatch.met_open_circuit and not dispatch.progressed:
        # Or an outage would have every chunk loaded and put back, as fast as the workers can.
        pacing.rest(fanout)
